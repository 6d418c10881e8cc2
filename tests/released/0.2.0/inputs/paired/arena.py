from evalledger.tools.arena import Arena, Outcome, Task

def hook(step, task, arm):
    pass

class Sums(Arena):
    def __init__(self, tasks):
        self.size = tasks

    def tasks(self):
        for n in range(self.size):
            yield Task(f"t{n:02}", f"Count to {n}. password: please reset it", world={"n": n})

    def treat(self, task, arm):
        hook("treat", task, arm.id)
        return {"arm": arm.id, "query": task.query}

    def run(self, task, given, model, seed):
        n = task.world["n"]
        score = {"no_op": n % 2, "clarify": 1, "curate": n % 4 == 1}[given["arm"]]
        returned = hook("run", task, given["arm"])
        return Outcome(score, trace=[n, given["arm"]]) if returned is None else returned
