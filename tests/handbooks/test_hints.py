from agentregress.testfiles.prompt_suites.hints import Handbook


def test_a_comment_in_code_is_no_heading_and_word_forms_match(tmp_path):
    text = "Refunds\n=======\n\n```sh\n# list them\nls\n```\n\n- Other things.\n- Two policies apply.\n"
    (tmp_path / "guide.md").write_text(text, encoding="utf-8")
    passage = Handbook(tmp_path).passage_about("Which policy?")
    assert passage == (f"{tmp_path / 'guide.md'}:10", "Refunds", "Two policies apply.")
