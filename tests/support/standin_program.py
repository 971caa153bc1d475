"""The stand-in's program: claude's stream-json, with whatever faults its script asks for.

Each act that a script can name is a method of `Turn`. This runs once a spawn, so it imports little.
"""

import json
import os
import signal
import sys
import time

COST_USD = 0.01
TOKENS = 1000


class Interrupted(BaseException):
    pass


class Conversation:
    def __init__(self, folder, argv):
        self.folder, self.argv = folder, argv
        self.is_plain = "--output-format" not in argv
        self.id = self.option("--resume") or os.urandom(8).hex()
        self.total_usd = 0.0

    def option(self, name):
        return self.argv[self.argv.index(name) + 1] if name in self.argv else None

    def append(self, name, data):
        """Returns where the data went, which no other process can have been given."""
        fd = os.open(f"{self.folder}/{name}", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        os.write(fd, data)
        end = os.lseek(fd, 0, os.SEEK_CUR)
        os.close(fd)
        return end - len(data)

    def log(self, what, **more):
        entry = {"what": what, "pid": os.getpid(), "session": self.id, "at": time.time(), **more}
        self.append("log.jsonl", json.dumps(entry).encode() + b"\n")

    def breakage(self):
        """The error that this conversation gives for every message, if it is broken."""
        if not os.path.exists(path := f"{self.folder}/broken-{self.id}"):
            return None
        with open(path) as file:
            return file.read()

    def write(self, data):
        while data:
            data = data[os.write(1, data) :]

    def emit(self, kind, **fields):
        if not self.is_plain:
            self.write(json.dumps({"type": kind, "session_id": self.id, **fields}).encode() + b"\n")

    def prompts(self):
        if "--input-format" not in self.argv:
            yield sys.stdin.buffer.read().decode()
        for line in sys.stdin.buffer:
            if (message := json.loads(line))["type"] == "control_request":
                answer = {"subtype": "success", "request_id": message["request_id"], "response": {}}
                self.emit("control_response", response=answer)
            elif message["type"] == "user":
                content = message["message"]["content"]
                yield content if isinstance(content, str) else content[0]["text"]

    def serve(self, scripts):
        exit_code = 0
        for prompt in self.prompts():
            if prompt == "/clear":
                self.id = os.urandom(8).hex()
                self.log("cleared")
                self.emit("conversation_reset")
                self.emit("system", subtype="init", model="stand-in")
                self.emit("result", subtype="success", is_error=False, result="", total_cost_usd=0)
            else:
                exit_code = Turn(self, prompt, scripts).play()
        return exit_code


class Turn:
    def __init__(self, conversation, prompt, scripts):
        self.conversation, self.prompt = conversation, prompt
        self.emit, self.write = conversation.emit, conversation.write
        name = os.environ.get("STANDIN_SCRIPT") or "".join(prompt.split(None, 1)[:1])
        self.key = name if name in scripts else "any"
        script = scripts.get(self.key, ["Done."])
        self.number = conversation.append(f"turns-{self.key}", b".") + 1
        acts = script[min(self.number, len(script)) - 1]
        self.acts = {"say": acts} if isinstance(acts, str) else acts
        if error := conversation.breakage():
            self.acts = {"turn_away": error}
        self.cost_usd, self.token_count, self.denials = COST_USD, TOKENS, []
        self.exit_code = None

    def log(self, what, **more):
        self.conversation.log(what, key=self.key, turn=self.number, **more)

    def play(self):
        try:
            play = os.environ.get("LOOPPOOL_PLAY")
            self.log("began", prompt=self.prompt, argv=self.conversation.argv, play=play)
            self.emit("system", subtype="init", model="stand-in")
            for name, value in self.acts.items():
                getattr(self, name)(value)
            if self.exit_code is None:
                self.say("Done.")
        except Interrupted:
            if self.exit_code is None:
                self.result("", is_error=True, subtype="error_during_execution")
            raise
        return self.exit_code

    def result(self, text, is_error=False, subtype="success"):
        """It is logged as paid before the runner can have heard of it."""
        self.exit_code = int(is_error)
        self.log("paid", text=text[:200], ok=not is_error, cost=self.cost_usd)
        if self.conversation.is_plain:
            self.write(text.encode())
        usage = {"inputTokens": self.token_count, "outputTokens": 0, "costUSD": self.cost_usd}
        self.conversation.total_usd += self.cost_usd or 0
        spent = {
            "total_cost_usd": self.conversation.total_usd,
            "model_usage_since_last_result": {"stand-in": usage},
        }
        self.emit(
            "result",
            subtype=subtype,
            is_error=is_error,
            result=text,
            permission_denials=self.denials,
            **dict.fromkeys(("duration_ms", "duration_api_ms", "num_turns"), 1),
            **({} if self.cost_usd is None else spent),
        )

    # What a script can ask for.

    def cost(self, usd):
        """None reports no cost."""
        self.cost_usd = usd

    def tokens(self, count):
        self.token_count = count

    def say(self, text):
        """`{turn}` in the text counts the turns of this script."""
        text = text.replace("{turn}", str(self.number))
        self.emit("assistant", message={"model": "", "content": [{"type": "text", "text": text}]})
        self.result(text)

    def say_bytes(self, count):
        self.say("x" * count)

    def fail(self, text):
        self.result(text, is_error=True)

    def limit(self, seconds):
        """A usage limit, as an event, that resets so many seconds from now."""
        info = {"status": "rejected", "resetsAt": time.time() + seconds}
        self.emit("rate_limit_event", rate_limit_info=info)
        self.turn_away("The allowance is gone.")

    def turn_away(self, text):
        """Fail at no cost, as when the API refuses the first request."""
        self.cost_usd = self.token_count = 0
        self.fail(text)

    def break_conversation(self, text):
        """Fail so now, and at each later message of this conversation, also after `--resume`."""
        self.conversation.append(f"broken-{self.conversation.id}", text.encode())
        self.fail(text)

    def deny(self, tool):
        self.denials.append({"tool_name": tool, "tool_input": {"command": "pytest -q"}})

    def tool(self, output):
        call = {"type": "tool_use", "id": "call", "name": "Read", "input": {"file_path": "a"}}
        self.emit("assistant", message={"model": "", "content": [call]})
        answer = {"type": "tool_result", "tool_use_id": "call", "content": output}
        self.emit("user", message={"content": [answer]})

    def stream(self, megabytes):
        for _ in range(megabytes * 10):
            self.tool("    total = add(total, price)  # a line of output\n" * 2000)

    def shell(self, command):
        """In a session of its own, as claude's shell tool runs it."""
        from subprocess import DEVNULL, Popen

        Popen(command, shell=True, stdin=DEVNULL, stdout=DEVNULL, start_new_session=True).wait()

    def raw(self, text):
        """Bytes, given as Latin-1."""
        self.write(text.encode("latin-1"))

    def stderr(self, text):
        os.write(2, text.encode())

    def deaf(self, names):
        """Log these signals, and carry on."""
        for name in names:
            signal.signal(getattr(signal, name), lambda *_, name=name: self.log(name))

    def sleep(self, seconds):
        time.sleep(seconds)

    def wait_for(self, path):
        self.log("waiting")
        while not os.path.exists(path):
            time.sleep(0.01)

    def hang(self, _):
        self.log("waiting")
        time.sleep(3600)

    def exit(self, code):
        os._exit(code) if code >= 0 else os.kill(os.getpid(), -code)


def main(folder):
    argv = sys.argv[1:]
    if argv == ["-v"]:
        return print("2.1.358 (stand-in)")
    with open(f"{folder}/script.json", "rb") as file:
        script = json.load(file)
    conversation = Conversation(folder, argv)

    def interrupt(*_):
        conversation.log("SIGINT")
        raise Interrupted

    try:
        signal.signal(signal.SIGINT, interrupt)
        conversation.write(script["before_reading"].encode())
        if conversation.option("--resume") and script["forgets"]:
            errors = [f"No conversation found with session ID: {conversation.id}"]
            conversation.emit("result", subtype="error", is_error=True, errors=errors)
            os._exit(1)
        os._exit(conversation.serve(script["turns"]))
    except (Interrupted, BrokenPipeError):
        os._exit(0)
