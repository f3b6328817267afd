"""`exchange check`, on a forecaster that is meant for another market than the default."""

from command_line import command

NINE = "import exchange\nclass Nine(exchange.Forecaster):\n    def forecast(self, view):\n        return [1 / 9] * 9\n"


def test_the_outcomes_can_be_a_number_and_errors_name_the_option(tmp_path):
    (tmp_path / "nine.py").write_text(NINE)
    kind = f"{tmp_path / 'nine.py'}:Nine"
    assert "passed in 9 markets" in command("check", kind, "--outcomes", "3", "--horizons", "2").stdout
    problem = command("check", kind).stderr
    assert "there are 2 paths" in problem and "--outcomes" in problem
    assert "--outcomes a,a: write two or more different labels" in command("check", kind, "--outcomes", "a,a").stderr
