"""`gpufence convert`: read and write the YAML around jobs/convert.py."""

from typing import Any

import yaml

from gpufence.jobs.convert import KINDS, ConversionError, convert

__all__ = ["ConversionError", "convert_file"]


class Loader(yaml.SafeLoader):
    """As kubectl reads YAML: a date or 1:30 stays text, and a repeated key is an error."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode) and key.value != "<<"):
            if key.value in seen:
                raise ConversionError(f"line {key.start_mark.line + 1} repeats the key {key.value}; keep one")
            seen.add(key.value)
        return node


def text_if_sexagesimal(loader: Loader, node: yaml.ScalarNode) -> Any:
    return node.value if ":" in node.value else yaml.SafeLoader.yaml_constructors[node.tag](loader, node)


for tag in ("timestamp", "value"):
    Loader.add_constructor(f"tag:yaml.org,2002:{tag}", lambda _loader, node: node.value)
for tag in ("int", "float"):
    Loader.add_constructor(f"tag:yaml.org,2002:{tag}", text_if_sexagesimal)


class Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def represent_text(dumper: Dumper, text: str) -> yaml.ScalarNode:
    """Scripts stay readable, and text that kubectl would take for a number or a boolean, such as 1e-4, is quoted."""
    misread = text.lower() in ("y", "n") or (text[:1] in tuple("+-.0123456789") and any(map(str.isdigit, text[:3])))
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else '"' if misread else None)


Dumper.add_representer(str, represent_text)


def documents(data: bytes) -> list[Any]:
    try:
        loaded = [each for each in yaml.load_all(data, Loader) if each is not None]
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise ConversionError(f"not valid YAML: {' '.join(str(error).split())}") from None
    is_list = (isinstance(each, dict) and isinstance(each.get("items"), list) for each in loaded)
    return [item for each, many in zip(loaded, is_list, strict=True) for item in (each["items"] if many else [each])]


def convert_file(data: bytes) -> tuple[str, list[str]]:
    """Other objects in the file, such as a ConfigMap that the job mounts, pass through."""
    results, notes, kinds, converted = [], [], [], 0
    for document in documents(data):
        kind = document.get("kind") if isinstance(document, dict) else None
        if kind in KINDS and (kind != "Job" or document.get("apiVersion", "batch/v1") == "batch/v1"):
            document, left = convert(document)
            name = document["metadata"].get("name") or document["metadata"]["generateName"]
            notes += [f"{name}: {note}" for note in left]
            converted += 1
        results.append(document)
        kinds.append(repr(kind) if kind else "no kind")
    if not converted:
        raise ConversionError(
            f"found no object of kind {', '.join(KINDS[:-1])} or {KINDS[-1]}; it has {', '.join(kinds) or 'nothing'}"
        )
    return yaml.dump_all(results, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=120), notes
