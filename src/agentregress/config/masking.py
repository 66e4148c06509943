"""The `masking:` section."""

import re
from typing import Literal

from agentregress.files.yaml_reader import Section, Text

Use = Literal["test", "digest", "judge", "export"]


class MaskingConfig(Section, kw_only=True):
    """What is hidden in files and prompts."""

    personal_data: bool | None = None  # unset: in tests and the digest; true: everywhere; false: nowhere
    numbers: bool = False
    patterns: list[Text] = []
    allow: list[Text] = []
    ner: bool | Text = False  # a named-entity model: true, its name on the model hub, or its folder
    ask_model: bool = False  # the chat model may see new tests' masked text, to point out what is left
    keep_free_text: bool = False
    mask_fields: list[Text] = []
    mask_hashes: list[Text] = []
    allow_fields: list[Text] = []  # these two only shorten the list of what is left
    allow_hashes: list[Text] = []

    def __post_init__(self) -> None:
        for name, shape, option in (("mask_hashes", "k[0-9a-f]{4}-", ""), ("allow_hashes", "h", " --allow")):
            if not all(re.fullmatch(shape + "[0-9a-f]{12}", entry) for entry in getattr(self, name)):
                raise ValueError(f"'{name}' takes only what 'agentregress mask hash{option}' prints.")
        if self.patterns:
            from agentregress.text.patterns import check_masking_pattern

            for pattern in self.patterns:
                check_masking_pattern(pattern)

    def hides_personal_data(self, use: Use) -> bool:
        return use in ("test", "digest") if self.personal_data is None else self.personal_data

    def hides_numbers(self, use: Use) -> bool:
        """A test or a judge could not follow sums that no longer add up, so only reports lose them."""
        return self.numbers and use in ("digest", "export")

    @property
    def export_setting(self) -> str | None:
        """The name of the setting that masks exports, for a refusal to cite; None when they go unmasked."""
        if self.personal_data:
            return "masking.personal_data"
        return "masking.numbers" if self.numbers else None
