"""640 turns of a 100 ms agent, 16 at once: `agentregress test` from start to exit, against the floor of 4 s.

Usage: python benchmarks/replay_speed.py
"""

import asyncio
import json
import sys
import tempfile
import time
from pathlib import Path

TESTS, RUNS, TURNS, CONCURRENCY, LATENCY = 16, 10, 4, 16, 0.1
POLICY = {"id": "polite", "text": "Be polite.", "rule": {"never": {"assistant": "go away"}}}
BODY = b'{"response": "Gladly."}'


async def agent(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while not reader.at_eof():
        try:
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
        except asyncio.IncompleteReadError:
            break
        await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
        await asyncio.sleep(LATENCY)
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(BODY), BODY))
    writer.close()


def write_project(folder: Path) -> None:
    files: dict[str, object] = {"policies/polite.yaml": {"policies": [POLICY]}}
    for number in range(TESTS):
        script = [{"user": f"Question {turn}"} for turn in range(TURNS)]
        test = {"id": f"t{number}", "script": script, "checks": [{"policy": "polite"}], "runs": RUNS}
        files[f"tests/t{number}.yaml"] = {"test": test}
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content))


async def main(folder: Path) -> None:
    write_project(folder)
    floor = TESTS * RUNS * TURNS * LATENCY / CONCURRENCY
    async with await asyncio.start_server(agent, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        command = ["-m", "agentregress", "test", f"--agent-url={url}", f"--concurrency={CONCURRENCY}"]
        for store in ("new", "existing", "existing"):
            started = time.perf_counter()
            process = await asyncio.create_subprocess_exec(
                sys.executable, *command, cwd=folder, stdout=asyncio.subprocess.PIPE
            )
            output, _ = await process.communicate()
            seconds = time.perf_counter() - started
            assert process.returncode == 0, output
            print(f"{store} store: {seconds:.2f} s, {seconds / floor:.2f}x the floor of {floor:.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
