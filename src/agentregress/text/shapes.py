"""Parts of patterns for personal data, which `personal.py` and `details.py` share.

The first finds values to mask, and matches too much rather than too little. The second tells whether a
customer has given a detail. Dates are in `dates.py`.
"""

CODE_LABELS = r"pin|cv[vc]2?|otp|(?:security|verification|one.?time|2fa).?code|passcode"
EMAIL = (
    r"(?<![a-zA-Z0-9À-ɏ_%+])[a-zA-Z0-9À-ɏ_][a-zA-Z0-9À-ɏ_.%+'-]{0,63}@(?:[\w-]{1,63}\.){1,6}[A-Za-z]{2,24}"
)
PHONE_DIGIT = r"(?:[ .()-]{0,2}\d)"  # with the separators before it
POSTCODE = r"\d{5}(?:-\d{4})?|[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d"
STREET_TYPES = "street|avenue|boulevard|road|lane|blvd|ave|rd"
# These are everyday words too.
COMMON_WEAK_STREET_TYPES = "st|dr|drive|ln|way|court|ct|place|terrace"
WEAK_STREET_TYPES = (
    f"{COMMON_WEAK_STREET_TYPES}|pl|circle|cir|parkway|pkwy|highway|hwy|square|trail|crescent|close|plaza|alley"
    "|gardens|mews|loop"
)
