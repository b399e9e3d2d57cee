#!/bin/sh
# Stands in for another system's C compiler and archiver, since a type check needs only that their outputs exist.
previous=
for argument; do
  case $previous:$argument in
    -o:*) : >"$argument" ;;
    *:-Fo*) : >"${argument#-Fo}" ;;
    *:-out:*) : >"${argument#-out:}" ;;
    *.a) touch "$argument" ;;
  esac
  previous=$argument
done
exit 0
