"""Steps the engine by hand. A new request joins at every step, and each reply is printed when it ends."""

import argparse

import vinostream as vs

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="a Hugging Face id or a folder")
parser.add_argument("prompts", nargs="+")
arguments = parser.parse_args()

pipeline = vs.ContinuousBatchingPipeline(arguments.model)
waiting = list(enumerate(arguments.prompts))
handles = {}
while waiting or handles:
    if waiting:
        request_id, prompt = waiting.pop(0)
        handles[request_id] = pipeline.add_request(request_id, prompt, max_new_tokens=24)
    pipeline.step()
    for request_id in [key for key, handle in handles.items() if handle.is_finished()]:
        print(f"{arguments.prompts[request_id]} -> {handles.pop(request_id).result()}")
