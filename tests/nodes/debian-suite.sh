# shellcheck shell=bash
# enter_suite SUITE ARCHITECTURE: moves to a temporary folder with that suite's package lists, and
# sets `options` to what apt needs in order to use them. Nothing is installed on this machine.
enter_suite() {
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    cd "$work" || exit
    mkdir -p lists/partial archives/partial
    touch status
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
        "${DEBIAN_MIRROR:-http://deb.debian.org/debian} $1 main" >sources.list
    options=(-o "APT::Architecture=$2" -o "APT::Architectures=$2"
        -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=/dev/null
        -o "Dir::State::Lists=$work/lists" -o "Dir::State::Status=$work/status"
        -o "Dir::Cache=$work" -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=true
        -o Acquire::Languages=none)
    apt-get "${options[@]}" -qq update --error-on=any
}
