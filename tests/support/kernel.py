import ast
import re
import textwrap

from tablab._cli.headless import HeadlessKernel


class BrowserKernel(HeadlessKernel):
    def outputs(self, code, timeout=120):
        """Run a cell, and return its reply and its output messages."""
        messages = []
        content = {"code": textwrap.dedent(code)}
        return self.request("execute", content, messages.append, timeout), messages

    def run(self, code, timeout=120):
        """Run a cell that must succeed, and return its messages."""
        reply, messages = self.outputs(code, timeout)
        errors = [
            "\n".join(m["content"]["traceback"]) for m in messages if m["msg_type"] == "error"
        ]
        assert reply["status"] == "ok", "\n".join(errors) or reply
        return messages

    def value(self, code, timeout=120):
        """The cell's last expression, which must be a Python literal."""
        self.run(code, timeout)
        printed = self.printed("print(repr(get_ipython().last_execution_result.result))")
        return ast.literal_eval(printed)

    def printed(self, code, timeout=120):
        """What a cell that must succeed wrote to stdout and stderr."""
        return text_of(self.run(code, timeout))


def text_of(messages):
    return "".join(m["content"]["text"] for m in messages if m["msg_type"] == "stream")


def contents(messages, msg_type):
    return [message["content"] for message in messages if message["msg_type"] == msg_type]


def traceback_of(messages):
    """The one traceback among the messages, without its colours."""
    (error,) = contents(messages, "error")
    return re.sub(r"\x1b\[[0-9;]*m", "", "\n".join(error["traceback"]))
