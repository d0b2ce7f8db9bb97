"""Turns a fuzzer's bytes into edits of JSON data. Random bytes would never get past a reader's first key."""

import json

ODD_VALUES = [None, True, False, 0, -1, 1.5, 10**400, float("nan"), float("inf"), "", " ", "1e999", "9" * 5000]
ODD_VALUES += [[], {}, [[]], [{}], [None]]


def places(value):
    """Every container in a value, with each of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


class Editor:
    """What it writes is one of `words`, an odd value, a piece of one of the JSON texts `seeds`, or `any_text(data)`."""

    def __init__(self, seeds, words, odd_values, any_text):
        self._words, self._any_text = sorted(words), any_text
        self._odd_values = [json.dumps(value) for value in ODD_VALUES + odd_values]
        self._pieces = sorted({json.dumps(holder[key]) for seed in seeds for holder, key in places(json.loads(seed))})

    def edit(self, value, data):
        root = [value]
        holder, key = data.PickValueInList(list(places(root)))
        match data.ConsumeIntInRange(0, 3), holder:
            case 0, _ if holder is not root:
                del holder[key]
            case 1, dict():
                holder[data.PickValueInList(self._words)] = self._new_value(data)
            case 1, list():
                holder.insert(key, self._new_value(data))
            case 2, _:
                holder[key] = [holder[key]] if data.ConsumeBool() else {data.PickValueInList(self._words): holder[key]}
            case _:
                holder[key] = self._new_value(data)
        return root[0]

    def _new_value(self, data):
        match data.ConsumeIntInRange(0, 3):
            case 0:
                return json.loads(data.PickValueInList(self._odd_values))
            case 1:
                return data.PickValueInList(self._words)
            case 2:
                return json.loads(data.PickValueInList(self._pieces))
        return self._any_text(data)
