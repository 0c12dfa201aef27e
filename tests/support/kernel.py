import ast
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
        errors = ["\n".join(m["content"]["traceback"]) for m in messages if m["msg_type"] == "error"]
        assert reply["status"] == "ok", "\n".join(errors) or reply
        return messages

    def value(self, code, timeout=120):
        """The cell's last expression, which must be a Python literal."""
        self.run(code, timeout)
        printed = [m["content"]["text"] for m in self.run("print(repr(_))")]
        return ast.literal_eval("".join(printed))
