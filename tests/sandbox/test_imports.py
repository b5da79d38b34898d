import subprocess
import sys


def python(source):
    return subprocess.run([sys.executable, "-c", source], capture_output=True, text=True)


def test_the_harness_and_the_sdk_load_none_of_the_slow_libraries():
    ran = python(
        "import sys, sandbox.harness, sandbox.sdk_import as it; it.load_sdk_worker()\n"
        "print(*{name.split('.')[0] for name, m in sys.modules.items() if hasattr(m, '__file__')})"
    )
    loaded = set(ran.stdout.split())
    assert "claude_agent_sdk" in loaded, ran.stderr
    assert not loaded & {"jsonschema", "mcp", "mcp_types", "pydantic"}


def test_what_was_left_out_of_the_sdk_fails_when_it_is_used():
    ran = python(
        "import sandbox.sdk_import as it; it.load_sdk_worker()\n"
        "import claude_agent_sdk as sdk; sdk.create_sdk_mcp_server('tools')"
    )
    assert "The SDK needs a library that sandbox.sdk_import leaves out." in ran.stderr
