from pathlib import Path

SOURCES = Path(__file__).parents[3] / "src/bindings/petsc"


def test_private_headers_stay_in_the_internals_folder():
    """No header may include one, or the files outside could reach the private structs too."""
    reaching = [path for path in SOURCES.rglob("*.?pp") if "petsc/private/" in path.read_text()]
    assert {(path.parent.name, path.suffix) for path in reaching} == {("internals", ".cpp")}
