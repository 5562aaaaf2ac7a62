"""Keeping SQLite's write-ahead log safe: on a local disk, and never folded beside a write."""

import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

LOG_BYTES = 16 * 2**20
NETWORK = {"nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "afs", "webdav", "sshfs", "rclone"}
NETWORK |= {"lustre", "gpfs", "beegfs", "panfs", "wekafs", "ceph", "glusterfs", "gcsfuse", "s3fs"}


def is_on_network(file: Path) -> bool:
    """The log's index is shared memory, which two machines cannot share."""
    from psutil import disk_partitions

    file = file.resolve()
    mounts = {Path(mount.mountpoint): mount for mount in disk_partitions(all=True)}
    if mount := next((mounts[folder] for folder in file.parents if folder in mounts), None):
        return mount.fstype.removeprefix("fuse.") in NETWORK or "remote" in mount.opts.split(",")
    return file.drive.startswith("\\\\")


class Writer(sqlite3.Connection):
    """A connection that folds the log into the file itself, in place of SQLite's checkpoints.

    Before 3.51.3, a commit that restarts the log while another connection begins a checkpoint can
    corrupt the file (sqlite.org/wal.html#walresetbug). So nobody may commit while we fold.
    """

    def __init__(self, file: Path, wait_s: float) -> None:
        super().__init__(file, timeout=wait_s, isolation_level=None)
        self._file = file
        self._log = Path(f"{file}-wal")
        self.execute("pragma wal_autocheckpoint = 0")
        self.execute("pragma fullfsync = on")  # on macOS, a plain fsync may not outlast a power cut
        self.execute(f"pragma journal_size_limit = {LOG_BYTES}")  # a restart cuts it back to this

    def fold_if_long(self) -> None:
        with suppress(FileNotFoundError):
            if self._log.stat().st_size > LOG_BYTES:
                self.fold()

    def fold(self, wait_s: float = 0) -> None:
        """Fold what no reader still needs. With all folded, copying the one file is enough."""
        deadline = time.monotonic() + wait_s
        while not self._folded() and time.monotonic() < deadline:
            time.sleep(0.02)

    def _folded(self) -> bool:
        try:
            # Stricter modes take the write lock themselves, but go on without it if it is busy.
            with closing(sqlite3.connect(self._file, timeout=0)) as guard:
                guard.execute("begin immediate")
                [(busy, pages, folded)] = self.execute("pragma wal_checkpoint(passive)")
                return not busy and pages == folded
        except sqlite3.Error as error:  # on a full disk the commits stay in the log, unharmed
            return error.sqlite_errorcode != sqlite3.SQLITE_BUSY
