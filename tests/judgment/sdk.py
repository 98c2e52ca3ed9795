"""Checks the requests in a file against TypeSafe's own schema, then has its SDK send each one."""

import json
import sys

from typesafe_sdk import TypeSafeClient
from typesafe_sdk._schemas.models import SystemOneRequest, SystemOneResponse

path, url, key = sys.argv[1:]
with open(path) as file, TypeSafeClient(api_key=key, base_url=url) as client:
    for request in json.load(file):
        parsed = SystemOneRequest.model_validate(request, strict=True)
        assert parsed.model_dump(exclude_unset=True) == request, "a field is not in the schema"
        question = request["state"], request["questions"]
        client.system_one(*question, model=request["model"], response_model=SystemOneResponse)
        reply = client.system_one(*question, model=request["model"])
        assert reply.answers.keys() == request["questions"].keys()
        print(*(answer.type for answer in reply.answers.values()))
