#!/bin/sh
# Runs each line of the console, which is a script in base64, and answers on one line.
stty raw -echo
echo "answer 0 "
while read -r script; do
    echo "$script" | base64 -d >/run/script
    sh -e /run/script </dev/null >/run/output 2>&1
    status=$?
    printf '\nanswer %s %s\n' "$status" "$(base64 -w 0 /run/output)"
done
