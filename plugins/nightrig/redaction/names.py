"""Tell from a name, such as a variable's, a flag's or a key's, whether its value is a credential."""

import functools
import re

HINT = re.compile(r"pass|pw|secret|token|cred|key|auth|sig|jwt|_pat", re.IGNORECASE)
"""Every credential's name contains this."""

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ANYWHERE = re.compile(
    r"\w*(passw(or)?ds?|passphrase|passcode|secrets?|token|credentials?|(api|access|private|secret)key)|creds"
)
_AT_THE_END = re.compile(r"(db|pg|root|admin|redis|ssh|require)?(pass|pwd?)|auth|authorization|sig|jwt|pat")
_CREDENTIAL_ENDINGS = re.compile(r"\b(access key id|secret id|(api|access|auth) (keys|tokens)|(amz|goog) signature)$")
_KINDS_OF_KEY = re.compile(
    r"api|access|private|secret|signing|encryption|auth|licen[cs]e|account|client|master|shared|session|ssh|app|fernet"
    r"|storage|subscription|admin|openai|anthropic|wandb|hf"
)
# Here the first word gives the second another meaning. It does not in CACHE_PASSWORD or PULL_TOKEN.
_OTHER_MEANING = re.compile(
    r"pull secrets?|(first|next|per|forward|backward) pass"
    r"|([bep]os|pad|unk|sep|cls|mask|stop|special|next|first|per|max|min|num|text) token"
    r"|(public|sort|partition|primary|foreign|label|topology|cache|metric|text|column|object) key"
)
_DESCRIBES = re.compile(
    r"(name|namespace|ref|file|filename|path|dir|folder|mount|volume|url|uri|endpoint|host|port|user|username|type|kind"
    r"|class|mode|method|provider|source|store|policy|header|env|var|field|id|version|format|audience|issuer|scope"
    r"|length|len|size|count|limit|budget|ttl|timeout|expiry|expiration|second|enabled|required|optional|selector"
    r"|template|pattern|level|rate|latency|accuracy|loss|classification|dropout|backend|usage)s?"
)
_NOT_A_VALUE = re.compile(
    r"true|false|yes|no|on|off|none|null|nil|auto|-?\d{1,5}|-?\d*\.\d+(e-?\d+)?"  # A setting.
    r"|(?-i:\$[A-Z_][A-Z0-9_]*|\$[a-z_]+)|\$\(.*|\$?\{.*\}|%s"  # A reference.
    r"|(?-i:[.~]?(/[a-z0-9_.-]+){2,}/?)"  # A path.
    r"|(?-i:/(home|Users|root|tmp|var|etc|opt|mnt|run|srv|app|data|work|workspace)(/.*)?)"  # Also one with capitals.
    r"|<.*>|\*+|\W{0,3}",  # A gap, or the start of a nested value.
    re.IGNORECASE,
)


@functools.lru_cache(maxsize=4096)
def is_credential(name: str) -> bool:
    """Whether a value under this name is a credential: `DB_PASSWORD` and `apiKey`, but not `secretName`."""
    name = name.rpartition("/")[2]  # What comes before is a domain or a folder.
    words = _words(name)
    if not (words and HINT.search(name)) or words[0] == "automount":
        return False
    if _CREDENTIAL_ENDINGS.search(" ".join(words)):
        return True
    if describes(name):
        return False
    for before, word in zip(["", *words], words, strict=False):
        is_last = word == words[-1]
        if _OTHER_MEANING.fullmatch(f"{before} {word}"):
            continue
        if _ANYWHERE.fullmatch(word) or (is_last and _AT_THE_END.fullmatch(word)):
            return True
        if word == "key" and before and (_KINDS_OF_KEY.fullmatch(before) or (is_last and name.isupper())):
            return True
    return False


def describes(name: str) -> bool:
    """Whether the name is that of something about a credential, such as its file, its user or its length."""
    return any(map(_DESCRIBES.fullmatch, _words(name)[-1:]))


def may_be_a_credential(value: str) -> bool:
    """Whether a value is more than a switch, a small number, a path or a reference to a variable."""
    return not _NOT_A_VALUE.fullmatch(value.strip())


def _words(name: str) -> list[str]:
    return [each.lower() for each in _WORD.findall(name)]
