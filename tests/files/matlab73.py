"""Write MATLAB's format 7.3: HDF5 behind a header, with the axes reversed and cells as references."""

import h5py
import numpy as np

HEADER = b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM"


def save_73(path, variables):
    """A dict is a struct, a list of dicts a struct array, and any other list a cell array."""
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_group("#refs#")
        for name, value in variables.items():
            write(file, name, value)
    with path.open("r+b") as file:
        file.write(HEADER)


def write(group, name, value):
    if isinstance(value, str):
        item, kind = group.create_dataset(name, data=np.array([[ord(letter)] for letter in value], "u2")), "char"
    elif isinstance(value, dict):
        item, kind = group.create_group(name), "struct"
        for field, content in value.items():
            write(item, field, content)
    elif isinstance(value, list) and isinstance(value[0], dict):
        item, kind = group.create_group(name), "struct"
        for field in value[0]:
            references(item, field, [entry[field] for entry in value])
    elif isinstance(value, list):
        item, kind = references(group, name, value), "cell"
    else:
        item, kind = group.create_dataset(name, data=np.atleast_2d(value).T), "double"
    item.attrs["MATLAB_class"] = np.bytes_(kind)
    return item


def references(group, name, cells):
    store = group.file["#refs#"]
    made = [
        [write(store, f"{group.name}/{name}/{index}".replace("/", "_"), cell).ref] for index, cell in enumerate(cells)
    ]
    return group.create_dataset(name, data=made, dtype=h5py.ref_dtype)
