"""Runs `krait top` in a real terminal: a shell in a private tmux server."""

import re
import shlex
import subprocess
from pathlib import Path

from harness import only_child
from support import KRAIT, tool, wait_until


def figures(text, name):
    """The percentages in the first row whose name matches, by the titles of their columns."""
    heading = ""
    for line in text.splitlines():
        if re.search(r"%.*  (SERVICE|FUNCTION|LINE)", line):
            heading = line
        elif heading and re.search(rf"  {name}", line):
            cells = {title[1]: line[title.end() - 8 : title.end()].strip() for title in re.finditer(r"(\w+)%", heading)}
            return {title: None if cell == "-" else float(cell) for title, cell in cells.items()}
    return None


class Terminal:
    def __init__(self, harness, width=120, height=30):
        self.socket = harness.new_path(".tmux")
        self.options = harness.options
        harness.start(tool("tmux"), "-u", "-f", "/dev/null", "-S", self.socket, "-D", env={"LC_ALL": "C.UTF-8"})
        wait_until(self.socket.exists)
        # A shell without a line editor, which would hide the modes that krait leaves.
        shell = ["env", "PS1=ready$ ", "ENV=", "dash", "-i"]
        self.tmux("new-session", "-d", "-x", width, "-y", height, "-c", harness.directory, *shell)
        self.wait_for(r"ready\$")
        self.first_state = self.state()

    def tmux(self, *words):
        command = ["tmux", "-u", "-S", self.socket, *map(str, words)]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout

    def ask(self, question):
        return self.tmux("display-message", "-p", question).strip()

    def state(self):
        modes = subprocess.check_output(["stty", "-g", "-F", self.ask("#{pane_tty}")])
        return modes, self.ask("#{alternate_on} #{cursor_flag} #{keypad_cursor_flag} #{pane_title}")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, text):
        self.tmux("send-keys", "-l", text)

    def run(self, line):
        self.type(line + "\n")

    def top(self, *arguments, before="", after=""):
        words = shlex.join(map(str, [KRAIT, "top", "-i", "100ms", "-F", 999, *self.options, *arguments]))
        self.run(f"{before} {words} {after}")

    def krait_pid(self):
        return only_child(self.ask("#{pane_pid}"))

    def text(self):
        return self.tmux("capture-pane", "-p")

    def wait_until(self, condition):
        """Returns the first screen's text that meets the condition."""
        return wait_until(lambda: condition(text := self.text()) and text, self.text)

    def wait_for(self, pattern):
        return self.wait_until(lambda text: re.search(pattern, text, re.MULTILINE))

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)
        size = ["stty", "size", "-F", self.ask("#{pane_tty}")]
        wait_until(lambda: subprocess.check_output(size, text=True).split() == [str(height), str(width)])

    def wait_for_shell(self):
        """Checks that the terminal is as it was, and returns the last command's status."""
        shell = self.ask("#{pane_pid}")
        wait_until(lambda: Path(f"/proc/{shell}/stat").read_text().split()[7] == shell, self.text)
        self.wait_for(r"ready\$\s*\Z")
        assert self.state() == self.first_state
        self.run("echo status $?.")
        return int(re.search(r"status (\d+)\.\s+ready\$\s*\Z", self.wait_for(r"status \d+\.\s+ready\$\s*\Z"))[1])
