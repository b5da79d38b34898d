# Runs in a user's image, which may hold nothing but bash. Prints what is wrong with its C library.
maps=$(< /proc/self/maps)
loaders=(/lib*/ld-linux-{x86-64.so.2,aarch64.so.1})
if [[ $maps == *ld-musl* || ! ( -e ${loaders[0]} || -e ${loaders[-1]} ) ]]; then
  echo "has no glibc"
  exit 1
elif [[ $maps =~ /libc-2\.([0-9]+)\.so ]] && (( BASH_REMATCH[1] < 26 )); then
  # Until 2.34, the file's name holds the version.
  echo "has glibc 2.${BASH_REMATCH[1]}"
  exit 1
fi
