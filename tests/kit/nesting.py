"""Objects that the API server stores although they are nested too deeply for Python's parser."""

import json

HOLE = "the nested value"


def nested_lists(depth):
    return "[" * depth + "]" * depth


def nested_fields(depth):
    return '{"f:a":' * depth + "{}" + "}" * depth


def create_nested(kube, plural, body, nested):
    """Create the object with the JSON text `nested` in place of HOLE."""
    text = json.dumps(body).replace(json.dumps(HOLE), nested)
    created = kube.kubectl("create", "--raw", kube.url(plural), "--filename", "-", stdin=text)
    assert nested in created.stdout, created.stderr


def create_with_deep_managed_fields(kube, plural, body, depth=3000):
    manager = {
        "manager": "someone",
        "operation": "Update",
        "apiVersion": body.get("apiVersion", "v1"),
        "fieldsType": "FieldsV1",
        "fieldsV1": HOLE,
    }
    metadata = body["metadata"] | {"managedFields": [manager]}
    create_nested(kube, plural, body | {"metadata": metadata}, nested_fields(depth))
