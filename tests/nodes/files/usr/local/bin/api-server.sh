#!/bin/sh
# Answers one request for pods. A list is empty, and a watch has every line of /run/pod-events.
read -r request
while read -r header && [ ${#header} -gt 1 ]; do :; done
printf 'HTTP/1.0 200 OK\r\n\r\n'
case $request in
*watch=true*) exec tail -n +1 -f /run/pod-events ;;
*) echo '{"metadata": {"resourceVersion": "1"}, "items": []}' ;;
esac
