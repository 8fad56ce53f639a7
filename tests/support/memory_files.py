"""A file system in memory, which can stop a job before any one of its operations."""

from fnmatch import fnmatchcase

from sparktree.io.filesystem import Place


class Store:
    """Files by their paths. With `has_renames` it acts like a disk or HDFS, and without it like S3."""

    def __init__(self, has_renames, has_exchange=False):
        self.has_renames, self.has_exchange = has_renames, has_exchange
        #: A folder's content is None. An object store has no folders but those that its files imply.
        self.entries = {}
        self.times = {}
        self.now = 1000.0

    def below(self, path):
        return [name for name in self.entries if name == path or name.startswith(f"{path}/")]

    def put(self, path, content):
        self.entries[path], self.times[path] = content, self.now
        while self.has_renames and (path := path.rpartition("/")[0]):
            if self.entries.setdefault(path, None) is not None:
                raise NotADirectoryError(path)
            self.times.setdefault(path, self.now)

    def rename(self, source, target):
        for name in self.below(source):
            moved = target + name.removeprefix(source)
            self.entries[moved], self.times[moved] = self.entries.pop(name), self.times.pop(name)


class MemoryPlace(Place):
    """A path in a `Store`, as one job sees it. `before` is called before each operation on the store."""

    def __init__(self, store, path, before=lambda: None):
        self.store, self.before = store, before
        self.path = self.text = self.uri = path
        self.renames_folders = store.has_renames

    def _at(self, path):
        return MemoryPlace(self.store, path, self.before)

    def child(self, path):
        return self._at(f"{self.path}/{path}") if path else self

    def parent(self):
        return self._at(self.path.rpartition("/")[0]) if self.path else None

    def holds(self, other):
        return f"{other.path}/".startswith(f"{self.path}/")

    def exists(self):
        self.before()
        return bool(self.store.below(self.path))

    def is_folder(self):
        return self.exists() and self.store.entries.get(self.path) is None

    def children(self, pattern):
        self.before()
        names = {name[len(self.path) + 1 :].partition("/")[0] for name in self.store.below(self.path)}
        return [self.child(name) for name in sorted(names - {""}) if fnmatchcase(name, pattern)]

    def files(self):
        """A long listing comes in pages, so a job can be stopped in the middle of one."""
        self.before()
        for name in self.store.below(self.path):
            if self.store.entries.get(name) is not None:
                yield name[len(self.path) + 1 :]
                self.before()

    def size(self):
        return len(self.read_bytes())

    def modified(self):
        self.before()
        return self.store.times.get(self.path)

    def read_bytes(self, start=0, most=2**31):
        self.before()
        if self.store.entries.get(self.path) is None:
            raise FileNotFoundError(self.path)
        return self.store.entries[self.path][start : start + most]

    def write_bytes(self, content):
        self.before()
        self.store.put(self.path, content)

    def touch(self):
        self.write_bytes(b"")

    def make_folder(self):
        if not self.exists() and self.store.has_renames:
            self.store.put(self.path, None)

    def replace_with(self, draft):
        draft.move(self)

    def exchange(self, other):
        if not (self.store.has_exchange and self.exists() and self.store.below(other.path)):
            return False
        for source, target in ((self.path, "/swap"), (other.path, self.path), ("/swap", other.path)):
            self.store.rename(source, target)
        return True

    def move(self, to):
        store = self.store
        if not self.exists() or (store.has_renames and to.parent().path not in store.entries):
            raise FileNotFoundError(f"{self} to {to}")
        if store.below(to.path) and store.entries.get(to.path) is None:
            raise FileExistsError(to.path)
        if store.has_renames:
            store.rename(self.path, to.path)
            return
        for name in list(self.files()):
            store.put(to.child(name).path, self.child(name).read_bytes())
            self.child(name).delete()

    def delete(self):
        """Even a disk deletes a folder's files one by one."""
        self.before()
        for number, name in enumerate(sorted(self.store.below(self.path), reverse=True)):
            if number:
                self.before()
            self.store.entries.pop(name, None)
            self.store.times.pop(name, None)
