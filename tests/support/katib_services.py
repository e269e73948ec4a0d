"""Runs in the environment of our Katib services: answers one JSON request a line, by calling them over gRPC.

A request has the `method`, its `request` and, for the stand-in of Katib's database, each trial's `reports`.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
from google.protobuf.json_format import MessageToDict, ParseDict
from services import medianstop, protocol, suggestion
from services.protocol import katib


def main():
    reports = {}

    def get_log(request):
        logs = [{"metric": {"name": request.metric_name, "value": str(each)}} for each in reports[request.trial_name]]
        return katib.GetObservationLogReply(observation_log={"metric_logs": logs})

    services = {"Suggestion": suggestion.methods(), "EarlyStopping": medianstop.methods()}
    services["DBManager"] = {"GetObservationLog": get_log}
    server = grpc.server(ThreadPoolExecutor(4), [protocol.handler(*each) for each in services.items()])
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    answers, sys.stdout = sys.stdout, sys.stderr
    with grpc.insecure_channel(address) as channel:
        for call in map(json.loads, sys.stdin):
            method = call["method"]
            reports |= call["reports"]
            request = ParseDict(call["request"], getattr(katib, f"{method}Request")())
            if method == "GetEarlyStoppingRules":
                request.db_manager_address = address
            service = next(name for name, methods in services.items() if method in methods)
            try:
                reply = channel.unary_unary(f"/api.v1.beta1.{service}/{method}")(request.SerializeToString())
                answer = MessageToDict(getattr(katib, f"{method}Reply").FromString(reply))
            except grpc.RpcError as error:
                answer = {"error": f"{error.code().name}: {error.details()}"}
            print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
