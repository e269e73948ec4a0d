"""A real SMTP server on loopback, and the settings that send nightrig's notifications to it."""

import contextlib
import email
import email.policy
import json

from aiosmtpd.controller import Controller

from nightrig.service.control import free_port

NOTIFIER = {
    "classpath": "airflow.providers.smtp.notifications.smtp.SmtpNotifier",
    "kwargs": {
        "from_email": "nightrig@example.com",
        "to": "platform@example.com",
        "subject": "{{ nightrig.subject }}",
        "html_content": "{{ nightrig.html }}",
    },
}


class Mailbox:
    def __init__(self):
        self.port = free_port()
        self.letters = []
        self.is_full = False

    @property
    def settings(self):
        extra = {"disable_ssl": True, "disable_tls": True, "retry_limit": 1}
        connection = {"conn_type": "smtp", "host": "127.0.0.1", "port": self.port, "extra": extra}
        return {"NIGHTRIG_NOTIFY": json.dumps(NOTIFIER), "AIRFLOW_CONN_SMTP_DEFAULT": json.dumps(connection)}

    def about(self, dag_id):
        """Subjects and bodies."""
        letters = [each for each in self.letters if each["Subject"].startswith(dag_id)]
        return [(each["Subject"], each.get_body().get_content()) for each in letters]

    async def handle_DATA(self, server, session, envelope):
        if self.is_full:
            return "452 Mailbox full"
        self.letters.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


@contextlib.contextmanager
def serving():
    mailbox = Mailbox()
    controller = Controller(
        mailbox, hostname="127.0.0.1", port=mailbox.port, server_hostname="localhost", ready_timeout=60
    )
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()
