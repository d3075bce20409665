"""The example's receiver, which is by turns slow, busy and redirecting, and then crashes."""

import email.utils
import itertools
import os
import time

import receiver

turns = itertools.count(1)


class Faulty(receiver.Receiver):
    def do_GET(self):
        self.reply(200)  # the login page

    def do_POST(self):
        turn = next(turns)
        if turn == 2:
            time.sleep(0.7)  # longer than the timeout, and handled all the same
        if turn in (4, 6, 8, 10) or self.path == "/login":
            self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/login":
            self.reply(200)
        elif turn == 4:
            self.reply(429, [("Retry-After", "1")])
        elif turn == 6:
            self.reply(503, [("Retry-After", email.utils.formatdate(time.time() + 1, usegmt=True))])
        elif turn in (8, 10):
            self.reply(302 if turn == 8 else 307, [("Location", "/login")])
        elif turn == 20:
            with receiver.output:
                os._exit(3)
        else:
            super().do_POST()


receiver.serve(Faulty)
