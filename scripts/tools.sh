# shellcheck shell=bash
# Sourced by the other scripts: the outside tools that tests run, under $WARPATH_TOOLS or target/tools.

. scripts/packages.sh
WARPATH_TOOLS=$(realpath -m "${WARPATH_TOOLS:-target/tools}")
export WARPATH_TOOLS PATH=$WARPATH_TOOLS/node/bin:$PATH PIP_DISABLE_PIP_VERSION_CHECK=1

# once NAME COMMAND...: runs the command unless the same one has already succeeded. Scripts that run side by side
# take turns, so the second finds the work done.
once() (
    local stamp=$WARPATH_TOOLS/$1.done lock
    mkdir -p "$WARPATH_TOOLS"
    exec {lock}>"$WARPATH_TOOLS/$1.lock"
    flock "$lock"
    shift
    [ "$(cat "$stamp" 2>/dev/null)" != "$*" ] || return 0
    echo "Installing $(basename "$stamp" .done)" >&2
    "$@" {lock}>&-
    echo "$*" >"$stamp"
)

make_installer() {
    python3 -m venv "$WARPATH_TOOLS/installer"
    "$WARPATH_TOOLS/installer/bin/pip" install --quiet py-rattler==0.30.0
}

# conda_prefix NAME SPEC...: installs conda-forge packages into a folder of that name.
conda_prefix() {
    install_packages python3 python3-venv ca-certificates
    once installer make_installer
    once "$1" "$WARPATH_TOOLS/installer/bin/python" scripts/conda_prefix.py "$WARPATH_TOOLS/$1" "${@:2}"
}

unpack_debian() {
    local folder=$1 apt mirror release
    apt=$(mktemp -d)
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
    [ -n "$mirror" ] || { echo "apt knows no Debian mirror to take ${*:3} from" >&2; return 1; }
    for release in $2; do
        echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg target=Packages] $mirror $release main"
    done >"$apt/sources.list"
    mkdir -p "$apt"/{lists,archives}/partial "$folder"
    : >"$apt/status"
    local options=(-qq -o Dir::Etc::SourceList="$apt/sources.list" -o Dir::Etc::SourceParts=- -o Dir::State::Lists="$apt/lists"
        -o Dir::State::Status="$apt/status" -o Dir::Cache="$apt" -o APT::Sandbox::User="$(id -un)" -o APT::Update::Error-Mode=any)
    apt-get "${options[@]}" update
    if [ "$3" = --with-dependencies ]; then
        apt-get "${options[@]}" install --download-only --no-install-recommends --target-release "${2%% *}" "${@:4}"
    else
        (cd "$apt" && apt-get "${options[@]}" download "${@:3}")
    fi
    find "$apt" -name '*.deb' -print0 | xargs -0 -I{} dpkg --extract {} "$folder"
    rm -rf "$apt"
}

# debian_prefix NAME RELEASES [--with-dependencies] PACKAGE...: unpacks packages of other Debian releases, of which the
# first is preferred, into a folder of that name.
debian_prefix() {
    install_packages debian-archive-keyring
    once "$1" unpack_debian "$WARPATH_TOOLS/$1" "${@:2}"
}

# AMD's runtime and a compiler, for the simulated GPUs of cli/tests/hip. conda-forge has neither HIP's headers nor ROCTx.
install_hip() {
    install_packages gcc g++ libc6-dev
    conda_prefix hip6.3 'hip-runtime-amd 6.3.*' 'clang 19.*' 'clang-tools 19.*' 'lld 19.*' 'rocm-device-libs 6.*'
    debian_prefix hip-headers trixie libamdhip64-dev libroctx-dev libroctx64-4
}

# HIP 7, with the newer glibc that it needs. Only Debian's `experimental` has it, which keeps no version for long.
install_hip7() {
    install_hip
    debian_prefix hip7 'experimental sid' --with-dependencies libamdhip64-7 libhiprtc7 libroctx64-4
    # By these names, LLVM looks for its dependencies and hipRTC for the runtime.
    ln -sfn libamdhip64.so.7 "$WARPATH_TOOLS/hip7/usr/lib/x86_64-linux-gnu/libamdhip64.so"
    ln -sfn x86_64-linux-gnu "$WARPATH_TOOLS/hip7/usr/lib/lib"
}

# The OpenCL drivers besides PoCL. None is registered with the system's loader. Intel's comes with a newer loader.
install_opencl_drivers() {
    install_packages oclgrind
    [ "$(uname -m)" = x86_64 ] || return 0
    conda_prefix intel-opencl 'intel-opencl-rt 2026.*' 'ocl-icd >=2.3.4'
    install_hip
    debian_prefix amd-opencl trixie --with-dependencies rocm-opencl-icd
}

install_test_tools() {
    install_packages gcc g++ libc6-dev binutils pocl-opencl-icd ocl-icd-opencl-dev clpeak valgrind \
        openmpi-bin libopenmpi-dev chromium fonts-dejavu-core jq patch xz-utils make gfortran libjemalloc2 libgoogle-perftools4
    [ "$(uname -m)" != x86_64 ] || install_packages gcc-multilib
    local version requirements
    for version in 3.10 3.11 3.12 3.13 3.14; do
        conda_prefix "py$version" "python $version.*" pip
        once "py$version-pyopencl" "$WARPATH_TOOLS/py$version/bin/python" -m pip install --quiet \
            --root-user-action=ignore --no-warn-script-location numpy pyopencl==2026.1.5
    done
    conda_prefix py3.15 'python 3.15.*'
    conda_prefix py3.13t 'python 3.13.* *_cp313t'
    conda_prefix py3.14t 'python 3.14.* *_cp314t'
    once venv "$WARPATH_TOOLS/py3.11/bin/python" -m venv "$WARPATH_TOOLS/venv"
    mapfile -t requirements < <(grep -v '^#' scripts/requirements.txt)
    once venv-packages "$WARPATH_TOOLS/venv/bin/pip" install --quiet "${requirements[@]}"
    # Its module has the same name as the other Hatchet's, so it gets a folder of its own.
    once llnl-hatchet "$WARPATH_TOOLS/venv/bin/pip" install --quiet --no-deps --upgrade --target "$WARPATH_TOOLS/llnl-hatchet" \
        llnl-hatchet==2026.3.0
    once cuda "$WARPATH_TOOLS/venv/bin/pip" install --quiet --no-deps --upgrade --target "$WARPATH_TOOLS/cuda" \
        nvidia-{cuda-cupti,cuda-runtime,cuda-nvcc,cuda-crt,cuda-cccl,nvvm}=='13.0.*'
    conda_prefix go go-nocgo
    once pprof env GOCACHE="$WARPATH_TOOLS/go/cache" CGO_ENABLED=0 "$WARPATH_TOOLS/go/bin/go" tool -n pprof
    if ! node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)' 2>/dev/null; then
        conda_prefix node 'nodejs 22.*'
    fi
}

# Puts the oldest supported Rust first on the PATH, with its sources and the standard library for both architectures.
use_oldest_rust() {
    local version
    version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
    conda_prefix rust-oldest {rust,rust-src,rust-std-{x86_64,aarch64}-unknown-linux-gnu}" $version.*"
    export PATH=$WARPATH_TOOLS/rust-oldest/bin:$PATH
    [[ $(rustc --version) = "rustc $version."* ]] || { echo "$(command -v rustc) is not Rust $version" >&2; return 1; }
}

install_packaging_tools() {
    install_packages python3 python3-venv gcc libc6-dev binutils
    once packaging python3 -m venv "$WARPATH_TOOLS/packaging"
    once packaging-packages "$WARPATH_TOOLS/packaging/bin/pip" install --quiet maturin==1.16.0 ziglang==0.17.1 uv==0.14.0
}
