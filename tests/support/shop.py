"""A two-turn, tool-using chat, recorded by a real tracing SDK: python shop.py RECORDER URL ...

Each recorder runs in its own process, because these SDKs install global state and background threads.
"""

import json
import sys

QUESTIONS = ["Where is order 7?", "Thanks"]
METADATA = {"plan": "gold"}
CALL = {"id": "call_1", "type": "function", "function": {"name": "get_order", "arguments": '{"order": 7}'}}
OUTLINE = [
    ("system", "You help with orders."),
    ("user", "Where is order 7?"),
    ("assistant", None),
    ("tool", "shipped"),
    ("assistant", "Order 7 has shipped."),
    ("user", "Thanks"),
    ("assistant", "You are welcome."),
]


def completion(messages):
    """What the model answers, as an OpenAI response."""
    last = messages[-1]["content"]
    message = {"role": "assistant", "content": {"shipped": OUTLINE[4][1], "Thanks": OUTLINE[6][1]}.get(last)}
    if message["content"] is None:
        message["tool_calls"] = [CALL]
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return {"id": "1", "object": "chat.completion", "created": 1, "model": "small", "choices": [choice]}


def get_order(order):
    return "shipped"


def chat(model, tool, traced):
    history = [{"role": "system", "content": OUTLINE[0][1]}]

    def answer(question):
        history.append({"role": "user", "content": question})
        while True:
            history.append(message := model(messages=list(history)))
            if not message.get("tool_calls"):
                return message["content"]
            for call in message["tool_calls"]:
                result = tool(**json.loads(call["function"]["arguments"]))
                history.append({"role": "tool", "tool_call_id": call["id"], "content": result})

    for question in QUESTIONS:
        traced(answer)(question)


def langfuse(url):
    from langfuse import Langfuse, observe, propagate_attributes

    client = Langfuse(base_url=url, public_key="pk", secret_key="sk")
    model = observe(name="chat", as_type="generation")(
        lambda messages: completion(messages)["choices"][0]["message"]
    )
    with propagate_attributes(session_id="s1", user_id="customer-1", metadata=METADATA):
        chat(model, observe(as_type="tool")(get_order), observe)
    client.shutdown()


def langsmith(url, *tags):
    from langsmith import Client, traceable, tracing_context

    client = Client(api_url=url, api_key="key")
    model = traceable(name="chat", run_type="llm")(completion)
    metadata = {"thread_id": "s1", "user_id": "customer-1", **METADATA}
    with tracing_context(enabled=True, client=client, metadata=metadata, tags=list(tags)):
        tool = traceable(run_type="tool")(get_order)
        chat(lambda messages: model(messages)["choices"][0]["message"], tool, traceable)
    client.flush()


def openinference(url, model_url, project, session):
    from openai import OpenAI
    from openinference.instrumentation import OITracer, TraceConfig, using_attributes
    from openinference.instrumentation.openai import OpenAIInstrumentor
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor

    provider = TracerProvider(resource=Resource({"openinference.project.name": project}))
    provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(f"{url}/v1/traces")))
    OpenAIInstrumentor().instrument(tracer_provider=provider)
    tracer, client = (
        OITracer(provider.get_tracer("shop"), TraceConfig()),
        OpenAI(base_url=model_url, api_key="key"),
    )

    def model(messages):
        reply = client.chat.completions.create(model="small", messages=messages)
        return reply.choices[0].message.model_dump(exclude_none=True)

    with using_attributes(session_id=session, user_id="customer-1", metadata=METADATA):
        chat(model, tracer.tool(get_order), tracer.agent)
    provider.shutdown()


if __name__ == "__main__":
    {"langfuse": langfuse, "langsmith": langsmith, "openinference": openinference}[sys.argv[1]](*sys.argv[2:])
