# shellcheck shell=bash
# What scripts/run, scripts/test and .ci/run share. It writes to standard error only.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${KRAIT_BUILD_DIR:-$root/build}

# Installs those of the Debian or Ubuntu packages that are missing.
require_packages() {
  local package missing=() as_root=()
  if ! command -v dpkg-query > /dev/null; then
    echo "This is not Debian or Ubuntu, so it is up to you to install: $*" >&2
    return
  fi
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2> /dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  echo "Installing the missing packages: ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Installs the pinned packages of a requirements file in .venv, which goes first on the path.
require_python() {
  require_packages python3-venv python3-dev
  [[ -x $root/.venv/bin/pip ]] || python3 -m venv "$root/.venv" >&2
  PATH=$root/.venv/bin:$PATH
  python3 -m pip install --disable-pip-version-check --requirement "$root/$1" |
    sed '/^Requirement already satisfied/d; /^Looking in/d' >&2
}

# shellcheck disable=SC2034 # for the scripts that source this
build_packages=(g++ gfortran cmake make ninja-build libfmt-dev nlohmann-json3-dev libpugixml-dev libopenblas-dev
  zlib1g-dev libarchive-dev libmetis-dev libsuitesparse-dev libmumps-seq-dev libopenmpi-dev openmpi-bin)

# Debian's or Ubuntu's PETSc, with the sources of its tutorials.
require_petsc() {
  require_packages pkg-config petsc-dev
  local version
  version=$(PKG_CONFIG_PATH='' pkg-config --modversion PETSc 2> /dev/null) || return 0
  require_packages "libpetsc${version%.*}-dev-examples"
}

# What the plug-in's tests use beside that: a complex PETSc, and FEniCSx.
require_petsc_users() {
  require_petsc
  local version
  version=$(PKG_CONFIG_PATH='' pkg-config --modversion PETSc 2> /dev/null) || return 0
  require_packages "libpetsc-complex${version%.*}-dev" python3-dolfinx-real
}

is_configured() { [[ -f $build/Makefile || -f $build/build.ninja ]]; }

# The arguments of these two go to CMake.
configure() {
  # Unlike Make, Ninja compiles a program while its library is still being built.
  local generator=${CMAKE_GENERATOR:-$(command -v ninja > /dev/null && echo Ninja)}
  CMAKE_GENERATOR=$generator cmake -S "$root" -B "$build" "$@" >&2
}

compile() {
  cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" "$@" >&2
}
