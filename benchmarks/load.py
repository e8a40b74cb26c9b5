"""A small HTTP client for load on loopback. It shares the cores with the server, so it must cost little."""

import asyncio
import json
import re
import time
from typing import Any

import numpy as np

RECORD = {"rt_ms": 5200, "locked_ms": 4000, "viewport_width": 1366, "viewport_height": 650, "input": "mouse"}


class Connection:
    def __init__(self, port: int, times: list[float]) -> None:
        self.port, self.times, self.streams = port, times, None

    async def call(self, method: str, path: str, body: bytes = b"", headers: str = "") -> bytes:
        """Note how long the call took. Any status but 200 ends the benchmark."""
        began = time.perf_counter()
        reader, writer = self.streams = self.streams or await asyncio.open_connection("127.0.0.1", self.port)
        start = (
            f"{method} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length: "
            f"{len(body)}\r\n"
        )
        writer.write(f"{start}{headers}\r\n".encode() + body)
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        reply = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
        assert head[9:12] == b"200", (head, reply)
        if b"connection: close" in head:
            writer.close()
            self.streams = None
        self.times.append(time.perf_counter() - began)
        return reply

    async def join(self, name: str) -> dict[str, Any]:
        arrival = json.dumps({"query": {"participant": name}}).encode()
        ticket = json.loads(await self.call("POST", "/api/tasks/pairs/arrive", arrival))["ticket"]
        return json.loads(await self.call("POST", "/api/tasks/pairs/join", json.dumps({"ticket": ticket}).encode()))[
            "session"
        ]

    async def save(self, session: dict[str, Any], number: int) -> None:
        body = {
            "stimuli": session["trials"][number - 1]["stimuli"],
            "answer": {"rating": number % 10 + 1},
            "record": RECORD,
        }
        path = f"/api/participants/{session['participant']}/trials/{number}"
        await self.call("PUT", path, json.dumps(body).encode(), f"Authorization: Bearer {session['token']}\r\n")


def percentiles(times: list[float]) -> str:
    median, p99 = 1000 * np.percentile(times, [50, 99])
    return f"median {median:.0f} ms, p99 {p99:.0f} ms"
