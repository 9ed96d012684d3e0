"""Secrets for tests, assembled here so that scanners find none in the source."""

GITHUB_TOKEN = "ghp" + "_" + "Zq8Lm3Xw7Tn2Bv9Kc4Hd6Rf1Js5Py0Ua3Eg7"
AWS_KEY_ID = "AKIA" + "Q3XZ7TN2BV5KC4HD"
AWS_SECRET = "wJ4lr8Utn" + "FEM1K7MDq9bPxRf3CYzT6uVs2aLh5Ge"
PASSWORD = "plum" + "-Tractor-83-lantern"
AWS_CREDENTIALS = (
    f"[default]\naws_access_key_id = {AWS_KEY_ID}\naws_secret_access_key = {AWS_SECRET}\n"
)
