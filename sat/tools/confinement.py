"""The command lines that start Python in each kind of sandbox."""

import site
import sys
from pathlib import Path

from sat.tools.launcher import MAX_PROCESSES

# Numerical libraries would start a thread, with its buffers, for each core of the machine.
ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "HOME": "/tmp"}
PYTHON_FLAGS = ("-I", "-u", "-X", "utf8")

_NOBODY = "65534"
# Not all of /usr: projects are often kept in /usr/src.
_SYSTEM = (
    *("/bin", "/lib", "/lib64", "/usr/bin", "/usr/lib", "/usr/lib64", "/usr/local/lib"),
    *("/usr/share/zoneinfo", "/etc/alternatives", "/etc/ld.so.cache"),
)
_PROXIES = ("http_proxy", "https_proxy", "ftp_proxy", "all_proxy")


def package_folders() -> list[str]:
    own = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    return [folder for folder in (*own, *site.getsitepackages()) if Path(folder).is_dir()]


def bubblewrap() -> list[str]:
    """Only libraries are mounted. A virtual environment's own folder may be the user's project."""
    python = Path(sys.executable).resolve()
    libraries = (Path(sys.base_prefix, name) for name in sorted({"lib", sys.platlibdir}))
    visible = map(str, (*_SYSTEM, *libraries, *package_folders(), python))
    variables = ENVIRONMENT | {"PATH": "/usr/bin:/bin", "PYTHONHOME": sys.base_prefix}
    return [
        *("bwrap", "--unshare-all", "--unshare-user", "--cap-drop", "ALL"),
        *("--uid", _NOBODY, "--gid", _NOBODY, "--hostname", "sandbox"),
        *("--as-pid-1", "--die-with-parent", "--new-session"),
        *("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--chdir", "/tmp"),
        *(word for path in visible for word in ("--ro-bind-try", path, path)),
        *("--remount-ro", "/proc", "--remount-ro", "/"),
        *(word for pair in variables.items() for word in ("--setenv", *pair)),
        # Without -S, Python would follow .pth files, which editable installs point at projects.
        *(str(python), "-S", "-s", "-P", *PYTHON_FLAGS[1:]),
    ]


def container(engine: str, image: str, name: str, memory_mb: int) -> list[str]:
    """The engine's limits are only a backstop, since the launcher says which limit was passed."""
    # Both engines pass on the user's proxy addresses, which may hold a password.
    variables = ENVIRONMENT | {each: "" for proxy in _PROXIES for each in (proxy, proxy.upper())}
    return [
        *(engine, "run", "--rm", "--interactive", f"--name={name}", "--pull=never"),
        *("--network=none", "--read-only", "--tmpfs=/tmp:mode=1777", "--workdir=/tmp"),
        *(f"--user={_NOBODY}:{_NOBODY}", "--cap-drop=ALL", "--security-opt=no-new-privileges"),
        *(f"--memory={2 * memory_mb}m", f"--pids-limit={2 * MAX_PROCESSES}"),
        *("--init=false", "--log-driver=none"),
        *(f"--env={name}={value}" for name, value in variables.items()),
        *("--entrypoint=python3", "--", image, *PYTHON_FLAGS),
    ]
