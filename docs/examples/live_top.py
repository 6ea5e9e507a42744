"""Prints the three busiest functions each second.

pip install websockets
python live_top.py ws://localhost:7070 '{service="web"}'
"""

import json
import os
import sys
from collections import Counter

from websockets.sync.client import connect

address, query = sys.argv[1:]
with connect(f"{address}/api/v1/live", max_size=None) as socket:
    token = os.environ.get("KILN_TOKEN")
    socket.send(json.dumps({"op": "subscribe", "id": "a", "query": query, "token": token}))
    for message in map(json.loads, socket):
        if message["op"] == "error":
            sys.exit(message["error"])
        if message["op"] == "snapshot":
            frames, frame_of_node = message["frames"], message["nodes"]["frame"]
            busy: Counter[str] = Counter()
            changes = enumerate(message["nodes"]["self"])
        else:
            frames += message["frames"]
            frame_of_node += message["nodes"]["frame"]
            changes = zip(message["changes"]["node"], message["changes"]["self"], strict=True)
        for node, change in changes:
            busy[frames[frame_of_node[node]]["name"]] += change
        print((+busy).most_common(3), flush=True)
