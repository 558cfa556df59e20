"""Runs one handler on two Beam worker processes. Reads a pickled job, and writes what came of it as pickles."""

import os
import pickle
import sys
import uuid
from pathlib import Path

import apache_beam as beam
import vinostream.beam
from apache_beam.ml.inference.base import KeyedModelHandler, RunInference
from apache_beam.options.pipeline_options import PipelineOptions

TWO_WORKERS = ["--runner=FnApiRunner", "--direct_num_workers=2", "--direct_running_mode=multi_processing"]


def save(value, folder, kind):
    (folder / f"{uuid.uuid4()}.{kind}").write_bytes(pickle.dumps(value))


def add(pipeline, folder, handler_name, model, options, inference_args, elements):
    class Watched(getattr(vinostream.beam, handler_name)):
        def run_inference(self, batch, model, inference_args=None):
            seen = {"batch": batch, "threads": model.describe()["threads"], "variable": os.environ.get("SET_BY_BEAM")}
            save(seen, folder, "batch")
            return super().run_inference(batch, model, inference_args)

    inference = RunInference(KeyedModelHandler(Watched(model, **options)), inference_args=inference_args)
    successes, failures = (
        pipeline | beam.Create(list(enumerate(elements))) | inference | vinostream.beam.SplitFailures()
    )
    successes | "successes" >> beam.Map(save, folder, "success")
    failures | "failures" >> beam.Map(save, folder, "failure")


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    pipeline = beam.Pipeline(options=PipelineOptions(TWO_WORKERS))
    add(pipeline, folder, *pickle.loads((folder / "job").read_bytes()))
    result = pipeline.run()
    result.wait_until_finish()
    ours = [each for each in result.metrics().query()["counters"] if each.key.metric.namespace == "vinostream"]
    save({counter.key.metric.name: counter.result for counter in ours}, folder, "counters")
