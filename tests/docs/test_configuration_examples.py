import os

import pytest

from nodgate_bot.config import load_config
from tests.docs.pages import blocks

# What the text around an example tells the reader to put in, or to set beside it.
FILLED_IN = {"<64 hex digits>": "0123abcd" * 8}
SET_BESIDE = {"webhook_url": {"NODGATE_TELEGRAM__WEBHOOK_SECRET": "0123abcd" * 8}}


@pytest.mark.parametrize("example", blocks("yaml"), ids=str)
def test_it_loads(example, tmp_path, monkeypatch):
    text, environment = example.text, {"HOME": str(tmp_path)}
    for placeholder, value in FILLED_IN.items():
        text = text.replace(placeholder, value)
    for key, variables in SET_BESIDE.items():
        environment |= variables if key in text else {}
    monkeypatch.setattr(os, "environ", environment)
    (file := tmp_path / "nodgate.yaml").write_text(text)
    assert load_config(file).model_fields_set
