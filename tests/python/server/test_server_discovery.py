"""Home Assistant finds the Wyoming port. It all happens on a network of the test's own."""

import shutil
import subprocess
import sys

import pytest

NETWORK = (
    "ip link set lo up multicast on && ip address add 10.1.2.3/24 dev lo && ip route add default dev lo src 10.1.2.3"
)
IN_OWN_NETWORK = ["unshare", "--net", "sh", "-c", f'{NETWORK} && exec "$@"', "sh"]
LOOK = """
import queue, socket, subprocess, sys, zeroconf
serve = "-m vinostream serve --host 0.0.0.0 --wyoming-port 10300 --asr".split()
with subprocess.Popen([sys.executable, *serve, sys.argv[1]]) as server, zeroconf.Zeroconf() as browser:
    try:
        news, kind = queue.Queue(), "_wyoming._tcp.local."
        zeroconf.ServiceBrowser(browser, kind, [lambda name, state_change, **_: news.put((name, state_change.name))])
        found = browser.get_service_info(kind, news.get(timeout=60)[0])
        with socket.create_connection((found.parsed_addresses()[0], found.port)) as client:
            client.sendall(b'{"type": "describe"}\\n')
            print(found.parsed_addresses(), found.port, b"info" in client.recv(100))
    finally:
        server.terminate()
    while news.get(timeout=20)[1] != "Removed":
        pass
"""


def test_the_port_is_announced_and_withdrawn(whisper_folder):
    if not shutil.which("unshare") or subprocess.run([*IN_OWN_NETWORK, "true"], capture_output=True).returncode != 0:
        pytest.skip("needs a network of its own: unshare --net")
    done = subprocess.run([*IN_OWN_NETWORK, sys.executable, "-c", LOOK, whisper_folder], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "['10.1.2.3'] 10300 True\n"), done.stderr
