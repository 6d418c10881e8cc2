import asyncio, os, time
from pathlib import Path
from evalledger import Answer, Evaluation, Task

def first_time(name):
    path = Path(__file__).with_name("seen-" + name)
    return not path.exists() and not path.touch()

class Quiz(Evaluation):
    def tasks(self):
        for n in range(6):
            yield Task(f"t{n:02}", f"{n}+1", target=n + 1, tags={"odd": n % 2 == 1})

    def solve(self, task, system, trial):
        assert task.target is None and task.world is None
        with Path(__file__).with_name("solved.log").open("a") as log:
            log.write(f"{task.id} {system.name} {trial}\n")
        n = int(task.id[1:])
        pass
        right = n % 2 or system.parameters.get("clever")
        usage = {"cost_usd": 0.25, "input_tokens": 10}
        return Answer(n + 1 if right else 0, usage=usage, metrics={"latency": n})

    def grade(self, task, output):
        pass
        return output == task.target
