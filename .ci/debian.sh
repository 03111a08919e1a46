# debian PACKAGE...: installs those of Debian's packages that are missing.
debian() {
  if [ "$(dpkg-query -W -f '${Status}\n' "$@" 2>/dev/null | grep -c 'ok installed')" != $# ]; then
    local as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" apt-get install -qq -y --no-install-recommends "$@"
  fi
}

# unpack_newer FOLDER PACKAGE...: unpacks packages of Debian 13 and its backports, with all that they depend on.
# Nothing is installed: apt gets a state of its own, which lists the mirror that this system uses.
unpack_newer() {
  local folder="$1" state mirror suite package
  shift
  [ "$(cat "$folder/.installed" 2>/dev/null)" != "$*" ] || return 0
  state="$(mktemp -d)"
  mkdir -p "$state/lists/partial" "$state/archives/partial"
  touch "$state/status"
  # shellcheck disable=SC2016 # The variable is apt's.
  mirror="$(apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Release: bookworm' | sed -n 1p)"
  for suite in trixie trixie-backports; do
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
  done >"$state/sources.list"
  local apt=(
    apt-get -qq -o Dir::Etc::sourcelist="$state/sources.list" -o Dir::Etc::sourceparts=- -o Dir::State="$state"
    -o Dir::State::status="$state/status" -o Dir::Cache="$state" -o APT::Sandbox::User="$(id -un)"
  )
  "${apt[@]}" update --error-on=any
  "${apt[@]}" install --yes --download-only --no-install-recommends --target-release trixie-backports "$@"
  rm -rf "$folder"
  mkdir -p "$folder"
  for package in "$state"/archives/*.deb; do dpkg --extract "$package" "$folder"; done
  rm -rf "$state"
  echo "$*" >"$folder/.installed"
}
