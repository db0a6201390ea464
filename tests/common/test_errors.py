"""Shared error messages."""

from chassis_gym.common.errors import make_unknown_name_error

MANY_NAMES = [f"option_{index}" for index in range(12)] + ["Friction"]


def test_unknown_name_error_suggests_closest_name_and_lists_few_names():
    error = make_unknown_name_error("vehicle", "SEDNA", ["sedan", "van"])
    assert str(error) == "Unknown vehicle 'SEDNA'. Did you mean 'sedan'? Valid: sedan, van."


def test_unknown_name_error_omits_long_list_only_with_suggestion():
    assert str(make_unknown_name_error("key", "fricton", MANY_NAMES)).endswith("Did you mean 'Friction'?")
    assert str(make_unknown_name_error("key", "xyz", MANY_NAMES)).endswith(f"Valid: {', '.join(MANY_NAMES)}.")
