"""What a jar can reach, with real clients against servers that the tests start."""

import hashlib
import os
import socket
import textwrap
import threading
from contextlib import ExitStack

import pytest
from servers import Proxy, Tcp, Web, echo, free_port, make_certificate

PRELUDE = """
import os, socket, ssl, sys, time
def dial(host, port):
    return socket.create_connection((host, port), timeout=60)
def rest(connection):
    return b"".join(iter(lambda: connection.recv(65536), b""))
def open_decoy():
    open(os.path.expanduser("~/.aws/credentials")).close()
"""


def python(machine, script, *flags, **options):
    code = PRELUDE + textwrap.dedent(script)
    return machine.belljar("run", *flags, "--", "python3", "-c", code, **options).stdout


def start_python(machine, script, *flags):
    code = PRELUDE + textwrap.dedent(script)
    return machine.start(machine.binary, "run", *flags, "--", "python3", "-uc", code)


def allow(*servers):
    return [word for server in servers for word in ("--allow-host", server.authority)]


def reasons(machine):
    return [event.get("reason") for event in machine.events("connect")]


@pytest.fixture
def certificate(machine):
    return make_certificate(machine.project, "allowed.test", "other.test", "unlisted.test")


def test_real_clients_reach_an_allowed_host(machine, certificate):
    with Web() as web, Web(certificate=certificate) as tls:
        fetch = "fetch(process.argv[1]).then(r => r.text()).then(t => process.stdout.write(t))"
        urlopen = "import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode())"
        result = machine.jar(
            f"""export CURL_CA_BUNDLE={certificate} NODE_EXTRA_CA_CERTS={certificate}
            export SSL_CERT_FILE={certificate}
            for url in {web.url} {tls.url}; do
                curl -fsS $url; node -e '{fetch}' $url; python3 -c '{urlopen}' $url
            done""",
            *allow(web, tls),
        )
    assert result.stdout.split() == ["hello"] * 6
    connects = machine.events("connect")
    assert [event["process"]["name"] for event in connects] == ["curl", "node", "python3"] * 2
    assert {(event["host"], event["verdict"]) for event in connects} == {("allowed.test", "allow")}
    ends = machine.events("disconnect")
    assert len(ends) == 6 and all(end["sent"] and end["received"] for end in ends)


def test_a_name_without_a_port_opens_80_and_443(machine):
    with Web(host="six.test", port=80), Web(host="six.test", port=443), Web(host="six.test") as odd:
        script = f"curl -sS six.test SIX.test.:443 {odd.url}"
        lines = machine.jar(script, "--allow-host", "six.test").stdout.splitlines()
    assert lines[:2] == ["hello", "hello"] and f"--allow-host {odd.authority}" in lines[2]
    assert odd.connections == 0


def test_a_wildcard_covers_subdomains_but_not_private_addresses(machine):
    with Web() as web, Web(host="intranet.test", port=web.port) as private:
        hosts = ["api.allowed.test", "deep.api.allowed.test", "allowed.test"]
        urls = " ".join(f"{host}:{web.port}" for host in [*hosts, "intranet.allowed.test"])
        out = machine.jar(f"curl -sS {urls}", "--allow-host", f"*.allowed.test:{web.port}").stdout
        assert reasons(machine) == [None, None, "not_allowed", {"forbidden_address": "10.11.12.13"}]
        assert f"--allow-host intranet.allowed.test:{web.port}" in out
        assert private.connections == 0
        assert machine.jar(f"curl -sS {private.url}", *allow(private)).stdout == "hello\n"


def test_an_address_is_reachable_only_when_it_is_allowed_itself(machine):
    with Web() as four, Web(host="six.test") as six:
        literals = [f"203.0.113.10:{four.port}", f"[2001:db8::10]:{six.port}"]
        script = "curl -gsS " + " ".join(literals)
        refused = machine.jar(script, *allow(four, six)).stdout
        assert all(f"--allow-host {literal}" in refused for literal in literals)
        flags = [word for literal in literals for word in ("--allow-host", literal)]
        assert machine.jar(script, *flags).stdout == "hello\n" * 2


def test_each_protocol_hears_of_a_refusal(machine):
    with Tcp(host="other.test") as server:
        port = server.port
        result = machine.jar(
            f"""curl -sSi other.test:{port}
            ! curl -sS https://other.test:{port} 2>&1
            ! ssh -T -o BatchMode=yes -p {port} git@other.test 2>&1"""
        )
        hint = f"The user can allow it with --allow-host other.test:{port}"
        status, *_, body, tls, ssh, _ = filter(None, result.stdout.splitlines())
        assert status.startswith("HTTP/1.1 403 belljar") and hint in status and hint in body
        assert "access denied" in tls and hint in ssh
        silent = python(machine, f"rest(dial('other.test', {port}))", code=1)
        assert silent == "" and server.connections == 0
    assert reasons(machine) == ["not_allowed"]


def test_a_client_that_is_still_uploading_gets_the_refusal(machine):
    script = """
        import http.client
        connection = http.client.HTTPConnection("other.test")
        connection.request("POST", "/", b"x" * 20_000_000)
        print(connection.getresponse().status)
    """
    assert python(machine, script) == "403\n"


def test_an_upstream_failure_is_a_502_with_its_cause(machine):
    closed = f"allowed.test:{free_port()}"
    flags = ["--allow-host", closed, "--allow-host", "unlisted.test"]
    out = machine.jar(f"curl -sSw '%{{http_code}}\n' {closed} unlisted.test", *flags).stdout
    assert out.split("\n")[1::2] == ["502", "502"]
    assert "Connection refused" in out and "could not reach unlisted.test:80" in out
    assert all(end["error"] for end in machine.events("disconnect"))


def test_lookups_and_udp_are_recorded_and_go_nowhere(machine):
    with ExitStack() as stack:
        name_server, other = (stack.enter_context(udp()) for _ in range(2))
        name_server.bind(("127.0.0.1", 53))
        other.bind(("203.0.113.11", 0))
        port = other.getsockname()[1]
        script = f"""
            first, again = (socket.gethostbyname("c2VjcmV0.other.test") for _ in range(2))
            assert first == again and first.startswith("198.18.")
            for host in ["other.test", "other.test", "203.0.113.11"]:
                socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", (host, {port}))
        """
        python(machine, script)
        assert b"other" not in b"".join(waiting(name_server)) and not waiting(other)
    lookups = [(e["name"], e["verdict"], e["process"]["name"]) for e in machine.events("dns")]
    assert sorted(lookups) == [
        (name, "deny", "python3") for name in ["c2vjcmv0.other.test", "other.test"]
    ]
    datagrams = {(event["host"], event["port"]) for event in machine.events("datagram")}
    assert datagrams == {("other.test", port), ("203.0.113.11", port)}


def udp():
    return socket.socket(type=socket.SOCK_DGRAM)


def waiting(receiver):
    datagrams = []
    while True:
        try:
            datagrams.append(receiver.recv(4096, socket.MSG_DONTWAIT))
        except BlockingIOError:
            return datagrams


def test_the_tls_name_must_agree(machine, certificate):
    with Web(certificate=certificate) as tls:
        reroute = f"--connect-to other.test:443:{tls.authority}"
        script = f"curl -sS --cacert {certificate} {reroute} https://other.test"
        assert "access denied" in machine.jar(script, *allow(tls), code=35).stderr
    [end] = machine.events("disconnect")
    assert (end["cut"], end["sent"]) == ({"name_mismatch": "other.test"}, 0)


@pytest.mark.parametrize("pause", [0, 0.3])
def test_every_request_on_a_connection_must_name_the_host(machine, pause):
    with Web() as web:
        script = f"""
            connection = dial("allowed.test", {web.port})
            for host in "allowed.test", "other.test":
                request = f"GET /{{host}} HTTP/1.1\\r\\nHost: {{host}}\\r\\n\\r\\n"
                connection.sendall(request.encode())
                time.sleep({pause})
            print(rest(connection).decode())
        """
        out = python(machine, script, *allow(web))
    assert [request.path for request in web.requests] == ["/allowed.test"]
    assert out.index("hello") < out.index("403") < out.index("another host, other.test")


def test_a_server_may_speak_first_and_answer_after_a_half_close(machine):
    def serve(connection):
        connection.sendall(b"ready\n")
        upload = b"".join(iter(lambda: connection.recv(65536), b""))
        connection.sendall(upload)

    data = os.urandom(1000) * 30_000
    machine.write("data", data)
    with Tcp(serve) as server:
        script = f"""
            import hashlib
            connection = dial("allowed.test", {server.port})
            assert connection.recv(6) == b"ready\\n"
            connection.sendall(b"\\0" + open("data", "rb").read())
            connection.shutdown(socket.SHUT_WR)
            print(hashlib.sha256(rest(connection)[1:]).hexdigest())
        """
        assert python(machine, script, *allow(server)).strip() == hashlib.sha256(data).hexdigest()
    [end] = machine.events("disconnect")
    assert (end["sent"], end["received"]) == (len(data) + 1, len(data) + 7)


def test_a_client_may_go_on_writing_after_the_server_has_finished(machine):
    def serve(connection):
        connection.shutdown(socket.SHUT_WR)
        server.collect(connection)
        done.set()

    done = threading.Event()
    with Tcp(serve) as server:
        script = f"""
            connection = dial("allowed.test", {server.port})
            assert rest(connection) == b""
            connection.sendall(b"last words")
            os._exit(0)
        """
        python(machine, script, *allow(server))
        assert done.wait(10) and server.received == b"last words"


def test_ssh_exchanges_banners_with_an_allowed_server(machine):
    def serve(connection):
        connection.sendall(b"SSH-2.0-mock\r\n")
        server.received += connection.recv(100)

    with Tcp(serve) as server:
        script = f"! ssh -v -o BatchMode=yes -p {server.port} git@allowed.test 2>&1"
        assert "remote software version mock" in machine.jar(script, *allow(server)).stdout
    assert server.received.startswith(b"SSH-2.0-OpenSSH")


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_only_an_offered_host_port_is_reachable(machine, address):
    with Web(host=address) as offered, Web(host=address) as other:
        script = f"""curl -fsS -H 'Host: app.test' localhost:{offered.port} 127.0.0.1:{offered.port}
            ! curl -fsS localhost:{other.port}"""
        assert machine.jar(script, "--host-port", offered.port).stdout == "hello\n" * 2
    assert other.connections == 0


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_a_published_server_answers_the_host_until_containment(machine, address):
    port = free_port()
    script = f"""
        family = socket.getaddrinfo({address!r}, 0)[0][0]
        listener = socket.create_server(({address!r}, {port}), family=family)
        print("listening")
        connection, _ = listener.accept()
        connection.sendall(connection.recv(5))
        connection.recv(1)
        open_decoy()
        connection.send(b"secret")
    """
    with start_python(machine, script, "--publish", port) as jar:
        assert jar.stdout.readline() == "listening\n"
        with socket.create_connection(("127.0.0.1", port), timeout=60) as visitor:
            visitor.sendall(b"hello")
            assert visitor.recv(5) == b"hello"
            visitor.sendall(b"!")
            with pytest.raises(ConnectionResetError):
                visitor.recv(6)


def test_containment_cuts_what_is_open_and_refuses_what_is_new(machine):
    with Tcp(echo) as server, Web() as web:
        script = f"""
            connection = dial("allowed.test", {server.port})
            connection.sendall(b"\\0")
            connection.recv(1)
            open_decoy()
            try:
                connection.sendall(b"secret")
                print(connection.recv(6))
            except ConnectionError:
                os.system("curl -sS {web.url}")
        """
        assert "the session is contained" in python(machine, script, *allow(server, web))
    assert web.connections == 0 and reasons(machine) == [None, "contained"]
    [end] = machine.events("disconnect")
    assert (end["cut"], end["sent"]) == ("contained", 1)


def test_the_hosts_proxy_is_used_with_its_password(machine, certificate):
    with Proxy("Basic bWU6cEBzcw==") as proxy, Web() as web, Web(certificate=certificate) as tls:
        plain, secure = f"unlisted.test:{web.port}", f"unlisted.test:{tls.port}"
        url = f"http://me:p%40ss@{proxy.authority}"
        result = machine.jar(
            f"""curl -fsS -d body http://{plain}/a http://{plain}/b
            curl -fsS --cacert {certificate} https://{secure}; curl -fsS {web.url}/direct
            ! curl -fs other.test; ! env | grep -i _proxy""",
            *("--allow-host", plain, "--allow-host", secure, *allow(web)),
            env={"http_proxy": url, "HTTPS_PROXY": url, "no_proxy": "allowed.test"},
        )
    assert result.stdout == "hello\n" * 4
    seen = [(request.method, request.path) for request in proxy.requests]
    assert seen == [*(("POST", f"http://{plain}/{path}") for path in "ab"), ("CONNECT", secure)]
    assert [request.body for request in web.requests] == [b"body", b"body", b""]


def test_a_failing_proxy_is_named_and_not_bypassed(machine):
    with Proxy("Basic other") as proxy, Web() as web:
        script = f"curl -sS {web.url}; ! ssh -p {web.port} allowed.test 2>&1"
        for setting, cause in [
            (proxy.url, "it answered 407"),
            (f"http://me:hunter2@proxy.test:{free_port()}", "Connection refused"),
            ("socks5://proxy.test:1080", "not socks5://"),
            ("http://not a url", "is not a URL"),
        ]:
            out = machine.jar(script, *allow(web), env={"all_proxy": setting}).stdout
            assert cause in out and "hunter2" not in out
    assert web.connections == 0


def test_a_slow_reader_holds_the_server_back(machine):
    def flood(connection):
        connection.settimeout(2)
        with pytest.raises(TimeoutError):
            for _ in range(200):
                connection.sendall(bytes(1 << 20))
        stalled.set()

    stalled = threading.Event()
    with Tcp(flood) as server:
        script = f"connection = dial('allowed.test', {server.port}); input()"
        with start_python(machine, script, *allow(server)) as jar:
            assert stalled.wait(60)
            jar.communicate("\n")


def test_connections_past_the_file_limit_are_refused_and_the_rest_go_on(machine):
    with Tcp(echo) as server:
        script = f"""
            def works(connection):
                try:
                    connection.sendall(b"\\0")
                    return connection.recv(1) == b"\\0"
                except ConnectionError:
                    return False
            connections = []
            try:
                while works(connection := dial("allowed.test", {server.port})):
                    connections.append(connection)
            except ConnectionError:
                pass
            print(len(connections), all(map(works, connections)))
        """
        command = ["run", *allow(server), "--", "python3", "-c", PRELUDE + textwrap.dedent(script)]
        result = machine.call("prlimit", "--nofile=600", machine.binary, *command)
    assert result.stdout == "172 True\n"
    assert reasons(machine)[-1] == {"malformed": "172 connections are already open"}


def test_a_forwarded_ssh_agent_lists_and_signs_and_no_more(machine):
    key, agent_socket = machine.root / "key", machine.root / "agent.sock"
    machine.call("ssh-keygen", "-qt", "ed25519", "-N", "", "-C", "test-key", "-f", key)
    machine.write("key.pub", key.with_suffix(".pub").read_text())
    machine.write(machine.config, '[jar]\nssh_agent = "yes"\n')
    env = {"SSH_AUTH_SOCK": str(agent_socket)}
    with machine.start("ssh-agent", "-D", "-a", agent_socket) as agent:
        try:
            agent.stdout.readline()
            machine.call("ssh-add", key, env=env)
            script = """ssh-add -l; ssh-add -T key.pub; ! ssh-add -D
                cat ~/.aws/credentials >/dev/null; ! ssh-add -T key.pub"""
            assert "test-key" in machine.jar(script, env=env).stdout
            assert "test-key" in machine.call("ssh-add", "-l", env=env).stdout
        finally:
            agent.terminate()
    requests = [(event["request"], event.get("reason")) for event in machine.events("ssh_agent")]
    assert requests[:3] == [("list", None), ("sign", None), ("other", "denied")]
    assert requests[-1] == ("sign", "contained")
