# What scripts/test and .ci/run set up with. Source it from the top of the repository.

# Installs those that are missing, where apt can. Elsewhere it only names them: they may be there under other names.
install_system_packages() {
    local missing=() package as_root=()
    for package in "$@"; do
        dpkg-query --show --showformat='${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    [ ${#missing[@]} -eq 0 ] && return
    [ "$(id -u)" -eq 0 ] || as_root=(sudo)
    if ! { command -v apt-get && "${as_root[@]}" apt-get update -qq &&
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"; } >/dev/null; then
        echo "Could not install ${missing[*]}; going on with what the system has." >&2
    fi
}

# A virtual environment with the build requirements, so that a second build only compiles what changed.
enter_venv() {
    [ -x build/test/venv/bin/pip ] || python3 -m venv build/test/venv
    source build/test/venv/bin/activate
    pip install --quiet "pip>=25.1"
    pip install --quiet --no-compile --group build
}
