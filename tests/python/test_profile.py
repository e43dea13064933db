import json
from pathlib import Path

import pytest


def event(name, seconds, rate, **fused_into):
    spread = {"max": seconds, "min": seconds / 2, "sum": seconds * 1.5}
    return {"name": name, "seconds": spread, "gigabytes_per_second": rate, "fused_into": fused_into}


def write_profile(**changes):
    solve = [
        event("VecNorm", 0, 0, VecMAXPY=7),
        event("VecMAXPY", 2, 900),
        event("MatMult", 4, 800),
        event("KSPSolve", 7, 700),
        event("PCSetUp", 1, 0),
    ]
    profile = {
        "format": "krait-profile",
        "version": 1,
        "command": "app -name $x_{$",
        "device": "A GPU",
        "ranks": 1,
        "bandwidth_bytes_per_second": 1e12,
        "bandwidth_basis": "the peak",
        "total": {"seconds": {"max": 10}},
        "stages": [
            {"name": "Main Stage", "seconds": {"max": 0}, "events": []},
            {"name": "SetUp", "seconds": {"max": 2}, "events": [event("MatMult", 1, 50)]},
            {"name": "Solve", "seconds": {"max": 8}, "events": solve},
        ],
    }
    Path("run.json").write_text(json.dumps(profile | changes))


def rows_of(figure):
    """From the top: each label, with the lengths of the bars beside it."""
    rows = {
        label.get_position()[1]: [label.get_text()] for label in figure.axes[0].get_yticklabels()
    }
    for axes in figure.axes:
        for bar in axes.patches:
            rows[round(bar.get_center()[1])].append(bar.get_width())
    return [tuple(rows[place]) for place in sorted(rows)]


def roofs_of(figure):
    return [line.get_xdata()[0] for line in figure.axes[1].lines]


def test_bars_match_the_file_of_a_real_run(ex19, plot):
    ex19("-log_view json:run.json")
    profile = json.loads(Path("run.json").read_text())
    (product,) = [e for e in profile["stages"][-1]["events"] if e["name"] == "MatMult"]
    figure = plot("profile", "run.json", "--min-share", "0")

    share = 100 * product["seconds"]["max"] / profile["total"]["seconds"]["max"]
    rate = 1e-9 * product["bytes"] / product["seconds"]["max"]
    assert ("MatMult + VecAYPX", pytest.approx(share), pytest.approx(rate)) in rows_of(figure)
    assert roofs_of(figure) == [pytest.approx(1e-9 * profile["bandwidth_bytes_per_second"])]


def test_events_are_grouped_by_stage_and_kind(plot):
    write_profile()
    figure = plot("profile", "run.json")
    assert rows_of(figure) == [
        ("SetUp: 20%",),
        ("MatMult", 10, 50),
        ("Solve: 80%",),
        ("KSPSolve", 70, 700),
        ("PCSetUp", 10, 0),
        ("MatMult", 40, 800),
        ("VecMAXPY + VecNorm", 20, 900),
    ]
    _, solve, set_up, product, _ = (bar.get_facecolor() for bar in figure.axes[1].patches)
    assert solve == set_up != product
    assert figure.axes[1].texts[2].get_text() == "no bytes counted"
    assert figure.get_suptitle().startswith("app -name $x_{$\n")


def test_min_share_chooses_the_events(plot, refusal):
    write_profile()
    assert len(rows_of(plot("profile", "run.json", "--min-share", "40"))) == 3
    assert ("VecNorm (all fused)", 0, 0) in rows_of(plot("profile", "run.json", "--min-share", "0"))
    assert "no event took 99%" in refusal("profile", "run.json", "--min-share", "99")


def test_several_ranks_have_a_second_roof_in_view(plot):
    write_profile(ranks=4)
    figure = plot("profile", "run.json")
    assert roofs_of(figure) == [1000, 4000]
    assert figure.axes[1].get_xlim()[1] > 4000


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format": "other"}, "not a profile"),
        ({"version": 2, "stages": None}, "version 2"),
        ({"total": {}}, "lacks the member 'seconds'"),
        ({"stages": [3]}, "damaged"),
        ({"ranks": "two"}, "'two' is not an amount"),
        ({"bandwidth_bytes_per_second": float("nan")}, "nan is not an amount"),
    ],
)
def test_a_bad_profile_is_refused(refusal, changes, cause):
    write_profile(**changes)
    assert cause in refusal("profile", "run.json")


def test_the_text_report_is_refused(ex19, refusal):
    ex19("-log_view :run.txt")
    assert "run.txt is not JSON" in refusal("profile", "run.txt")
