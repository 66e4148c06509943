import asyncio
from pathlib import Path

import mcp

from agentregress.mcp_server.server import make_server
from support.drafting import JUDGED, LIMIT, RULE, refund


def test_an_assistant_drafts_with_no_key_of_ours(cli, write):
    write("traces.json", [refund("good", 100, system=LIMIT), refund("over", 180, system=LIMIT)])
    write("checks.py", "open('ran', 'w')")

    async def requests():
        async with mcp.Client(make_server(None, None)) as client:

            async def ask(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                return result.content[0].text if result.is_error else result.structured_content

            assert "No conversation is stored" in await ask("describe_tools")
            described = await ask("describe_tools", trace="traces.json", with_system_prompt=True)
            assert (described["system_prompt"], "kowalski" in str(described)) == (LIMIT, False)
            assert "result.total: number, such as 120" in described["tools"][0]["result"]
            assert "Fail closed" in described["how_to_write_a_policy"]

            tried = await ask("try_policy", policy=RULE, trace="traces.json")
            assert (tried["problems"], tried["trial"]["hit_rate"]) == ([], 0.5)
            assert tried["trial"]["hits"][0]["conversation_id"] == "over"
            assert not Path(".agentregress").exists()

            cli("ingest", "traces.json")
            wrong = await ask("try_policy", policy=RULE.replace("refund_order", "refund"))
            assert ("The nearest is 'refund_order'" in wrong["problems"][0], wrong["trial"]) == (True, None)
            code = await ask("try_policy", policy="id: a\ntext: b\nrule: {python: 'checks.py:limit'}")
            assert ("cannot be a Python rule" in code["problems"][0], Path("ran").exists()) == (True, False)
            assert "were not run" in (await ask("try_policy", policy=JUDGED))["summary"]
            assert "needs a judge" in await ask("try_policy", policy=JUDGED, judge_sample=5)

            write("agentregress.yaml", "masking: {numbers: true}")
            [hit] = (await ask("try_policy", policy=RULE))["trial"]["hits"]
            assert "amount" in hit["explanation"] and "180" not in hit["explanation"]

    asyncio.run(requests())
