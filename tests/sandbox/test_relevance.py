import random
import string

from sandbox.relevance import by_relevance


def test_the_workers_own_files_come_before_any_crowd_of_generated_ones():
    for seed in range(40):
        dice = random.Random(seed)
        own = dice.choice([["calc.py"], ["src/app/calc.py", "src/app/io.py", "tests/test_io.py"]])
        shape = dice.choice(
            [
                "case_{n}.py",
                "src/app/case_{n}.py",
                "gen/{word}.py",
                "src/app/gen/{word}/index.py",
                "pkg{n}/calc.py",
                "{word}.js",
            ]
        )
        words = ("".join(dice.choices(string.ascii_lowercase, k=8)) for _ in range(1200))
        lines = {shape.format(n=n, word=word): 1 for n, word in enumerate(words)}
        lines |= {path: dice.randint(2, 400) for path in own}
        assert set(by_relevance(lines, named=())[: len(own)]) == set(own), (seed, shape)


def test_a_file_that_the_task_names_comes_first_among_its_like():
    lines = {f"{a}{b}.py": 1 for a in string.ascii_lowercase for b in "xyz"} | {"Calc.py": 9}
    assert by_relevance(lines, named={"calc.py"})[0] == "Calc.py"


def test_settings_and_documents_come_before_a_crowd_of_code_and_a_long_log_after_it():
    own = [".github/workflows/ci.yml", "docs/guide.md", "package.json", "src/build/step.py"]
    lines = {f"gen/case_{n}.py": 1 for n in range(1100)} | dict.fromkeys(own, 30)
    order = by_relevance(lines | {"run.log": 9000, "calc.py": 900}, named=())
    assert (order[0], sorted(order[1:5]), order[-1]) == ("calc.py", own, "run.log")
