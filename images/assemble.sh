# Copies this system's Python, git, tar, gzip and chmod to /opt/bench, with their libraries and
# loader. They then need nothing from an image, neither its glibc nor a variable.
set -euo pipefail
cd /opt/bench
mkdir -p bin real sys libexec/git-core share

# carry PROGRAM WRAPPER [VARIABLES]
carry() {
  local real=/opt/bench/real/${1##*/}
  cp "$1" "$real"
  printf '#!/bin/sh\n%s exec /opt/bench/sys/ld.so --library-path /opt/bench/sys --argv0 "$0" %s "$@"\n' \
    "${3-}" "$real" > "$2"
  chmod 755 "$2"
}

carry /usr/bin/python3.11 bin/python
cp -a /usr/lib/python3.11 lib/
rm -rf lib/python3.11/{sitecustomize.py,config-*,test}
mv sitecustomize.py lib/python3.11/

for name in chmod gzip tar; do carry "$(command -v $name)" bin/$name; done
git_places="GIT_EXEC_PATH=/opt/bench/libexec/git-core GIT_TEMPLATE_DIR=/opt/bench/share/templates"
carry /usr/bin/git bin/git "$git_places"
cp -a /usr/share/git-core/templates share/
find /usr/lib/git-core -maxdepth 1 \( -type l -o -type f -size -200k \) \
  -exec cp -P -t libexec/git-core {} +
cp --remove-destination bin/git libexec/git-core/git
for name in git-remote-http git-sh-i18n--envsubst; do
  carry /usr/lib/git-core/$name libexec/git-core/$name
done

{ ldd real/* $(find lib -name '*.so') 2> /dev/null || true; } | awk '$3 ~ /^\/(usr|lib)/ {print $3}' |
  sort -u | xargs cp -L -t sys
cp -L /usr/lib/*/ld-linux*.so.? sys/ld.so

# Bytecode alone: with half the files to look through, a box starts sooner on a FUSE file system.
find lib -name __pycache__ -prune -exec rm -r {} +
/usr/bin/python3.11 -I -m compileall -q -j0 -b lib
find lib -name '*.py' -delete
