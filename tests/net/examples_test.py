"""Drives the network examples with real clients. The argument is the folder that holds them."""

import base64
import contextlib
import hashlib
import os
import socket
import struct
import subprocess
import sys
import threading
import unittest

EXAMPLES = sys.argv.pop(1)
HOST = "127.0.0.1"


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def example(name, *arguments):
    """Runs an example on a free port, which it yields. SIGTERM must end it cleanly."""
    with running(os.path.join(EXAMPLES, name), f"{HOST}:0", *arguments) as process:
        yield int(process.stdout.readline().rsplit(b":", 1)[1])
    assert process.returncode == 0, f"{name} ended with {process.returncode}"


def read_to_end(conn):
    with conn.makefile("rb") as stream:
        return stream.read()


class ChatTest(unittest.TestCase):
    @contextlib.contextmanager
    def member(self, port, name):
        with running("nc", HOST, str(port), stdin=subprocess.PIPE, bufsize=0) as nc:
            self.assertEqual(nc.stdout.readline(), b"What is your name?\n")
            nc.stdin.write(b" " + name + b" \r\n")
            self.assertEqual(nc.stdout.readline(), b"* " + name + b" has joined\n")
            yield nc

    def test_members_hear_each_other(self):
        with example("chat") as port, self.member(port, b"ann") as ann:
            with self.member(port, b"bob") as bob:
                self.assertEqual(ann.stdout.readline(), b"* bob has joined\n")
                bob.stdin.write(b"hi\x1b[2Jthere\n")
                self.assertEqual(ann.stdout.readline(), b"bob: hi [2Jthere\n")
            self.assertEqual(ann.stdout.readline(), b"* bob has left\n")

    def test_a_member_that_does_not_read_is_dropped(self):
        with example("chat") as port, socket.create_connection((HOST, port)) as deaf:
            with self.member(port, b"ann") as ann:
                deaf.sendall(b"deaf\n")
                self.assertEqual(ann.stdout.readline(), b"* deaf has joined\n")
            with socket.create_connection((HOST, port)) as bob, bob.makefile("rb") as heard:
                bob.sendall(b"bob\n")
                while (line := heard.readline()) != b"* deaf has left\n":
                    self.assertTrue(line)
                    if line.startswith((b"bob: ", b"* bob has joined")):
                        bob.sendall(b"x" * 4000 + b"\n")


class ProxyTest(unittest.TestCase):
    def test_the_answer_comes_after_a_half_close(self):
        data = os.urandom(8 << 20)
        with socket.create_server((HOST, 0)) as target:

            def answer():
                with target.accept()[0] as conn:
                    conn.sendall(read_to_end(conn)[::-1])

            threading.Thread(target=answer, daemon=True).start()
            with example("proxy", f"{HOST}:{target.getsockname()[1]}") as port:
                with socket.create_connection((HOST, port)) as client:
                    client.sendall(data)
                    client.shutdown(socket.SHUT_WR)
                    self.assertTrue(read_to_end(client) == data[::-1])

    def test_a_dead_target_resets_the_client(self):
        with socket.socket() as unused:
            unused.bind((HOST, 0))
            with example("proxy", f"{HOST}:{unused.getsockname()[1]}") as port:
                with self.assertRaises(ConnectionResetError):
                    with socket.create_connection((HOST, port)) as client:
                        client.recv(1)


class WebSocketTest(unittest.TestCase):
    """The client follows RFC 6455."""

    TEXT, BINARY, CLOSE, PING, PONG = 1, 2, 8, 9, 10

    def exchange(self, conn, stream, opcode, payload):
        mask = os.urandom(4)
        size = len(payload)
        if size < 126:
            header = struct.pack("!BB", 0x80 | opcode, 0x80 | size)
        else:
            header = struct.pack("!BBQ", 0x80 | opcode, 0x80 | 127, size)
        conn.sendall(header + mask + bytes(b ^ mask[i % 4] for i, b in enumerate(payload)))
        opcodes, message = [], b""
        while not opcodes or not opcodes[-1] & 0x80:
            first, size = stream.read(2)
            if size >= 126:
                size = int.from_bytes(stream.read(2 if size == 126 else 8), "big")
            opcodes.append(first)
            message += stream.read(size)
        return opcodes[0] & 0x0F, message

    def test_messages_come_back(self):
        key = base64.b64encode(os.urandom(16))
        proof = hashlib.sha1(key + b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11").digest()
        with example("websocket_echo") as port, socket.create_connection((HOST, port)) as conn:
            conn.sendall(
                b"GET / HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade"
                b"\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: " + key + b"\r\n\r\n"
            )
            with conn.makefile("rb") as stream:
                head = list(iter(stream.readline, b"\r\n"))
                self.assertIn(b"Sec-WebSocket-Accept: " + base64.b64encode(proof) + b"\r\n", head)
                for sent, answered, payload in [
                    (self.TEXT, self.TEXT, "héllo".encode()),
                    (self.BINARY, self.BINARY, os.urandom(200_000)),
                    (self.PING, self.PONG, b"there?"),
                    (self.CLOSE, self.CLOSE, struct.pack("!H", 1000)),
                ]:
                    self.assertEqual(self.exchange(conn, stream, sent, payload), (answered, payload))
                self.assertEqual(stream.read(), b"")


class KeyValueTest(unittest.TestCase):
    def redis(self, program, port, *arguments, stdin=b""):
        command = [program, "-h", HOST, "-p", str(port), *arguments]
        return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout

    def test_redis_cli(self):
        with example("kv_server") as port:
            blob = os.urandom(300_000)
            self.assertEqual(self.redis("redis-cli", port, "-x", "set", "b", stdin=blob), b"OK\n")
            self.assertTrue(self.redis("redis-cli", port, "GET", "b") == blob + b"\n")
            script = b"incr n\nincr n\nexists n x\ndel b x\nget b\ndbsize\nping\n"
            self.assertEqual(self.redis("redis-cli", port, stdin=script), b"1\n2\n1\n1\n\n1\nPONG\n")
            self.assertIn(b"unknown command 'nope'", self.redis("redis-cli", port, "nope"))

    def test_redis_benchmark_loses_no_increment(self):
        with example("kv_server") as port:
            tests = "-t ping,set,get,incr,mset -n 4000 -c 20 -q".split()
            self.assertEqual(self.redis("redis-benchmark", port, *tests).count(b"per second"), 6)
            self.assertEqual(self.redis("redis-cli", port, "get", "counter:__rand_int__"), b"4000\n")

    def test_a_pipeline_is_answered_up_to_its_fault(self):
        with example("kv_server") as port, socket.create_connection((HOST, port)) as conn:
            conn.sendall(b"PING\n\r\n*2\r\n$4\r\necho\r\n$0\r\n\r\n*1\r\n$99999999999\r\n")
            self.assertRegex(read_to_end(conn), rb"^\+PONG\r\n\$0\r\n\r\n-ERR Protocol error: .*\r\n$")


if __name__ == "__main__":
    unittest.main()
