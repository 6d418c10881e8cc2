"""What every store must do. A test class inherits this, and gives the fixture ``store``."""

import random
import subprocess
import sys
from contextlib import closing

import pytest

from evalledger.ledger.errors import EvidenceError, InputError, RefusedError
from evalledger.ledger.format.attachments import Attachment
from evalledger.ledger.format.leaf import sign_leaf
from evalledger.ledger.rules.keys import KeyRevoked
from evalledger.ledger.store.source import Conflict
from evalledger.ledger.write.writer import EventDraft, SignedEvent, body_for
from evalledger.tools.operations.claims import claim_as_runner, claim_work
from evalledger.tools.operations.locations import creating, exists, open_source
from support import counter
from support.counter import COUNTERS, Counted, audited, count, counting, refused
from support.stores import edit_body, eventually, roll_back


def start_counting(space, name, steps):
    command = [sys.executable, "-P", counter.__file__, space.ledger, space.home.folder, name]
    return subprocess.Popen([*command, str(steps)], stdout=subprocess.PIPE, text=True)


class StoreContract:
    @pytest.fixture
    def space(self, store):
        return store.space

    @pytest.fixture
    def counted(self, space):
        with counting(space) as writer:
            file = Attachment.plain(b"plan")
            writer.append(EventDraft("counter/a", Counted(value=1), {}, {"f": file}))
            count(writer, "a")
            writer.seal()
        return space

    def test_a_batch_with_one_refused_event_stores_nothing(self, space):
        file = Attachment.plain(b"kept out")
        with counting(space) as writer:
            batch = [
                EventDraft("counter/a", Counted(value=n), {}, {"file": file}) for n in (1, 2, 4)
            ]
            with pytest.raises(RefusedError, match="3 is due"):
                writer.decide(lambda _: batch)
            assert (writer.store.size(), writer.store.attachment(file.name)) == (3, None)
            assert [each.index for each in writer.decide(lambda _: batch[:2])] == [3, 4]

    def test_what_a_decision_only_read_is_checked_again_under_the_lock(self, space):
        with counting(space) as first, counting(space) as second:
            calls = []

            def decision(_):
                if not calls:
                    calls.append(count(second, "stop"))
                return [EventDraft("counter/a", Counted(value=1))]

            with pytest.raises(RefusedError, match="stopped"):
                first.decide(decision)

    def test_a_key_revoked_while_its_holder_decides_signs_nothing(self, space):
        with counting(space) as first, counting(space) as second:
            runner = first.signer("runner")

            def decision(_):
                if second.store.size() == 3:
                    second.append(
                        EventDraft("keys", KeyRevoked(key=runner.id, reason="", suspect_from=None))
                    )
                return [EventDraft("counter/a", Counted(value=1), signer=runner)]

            with pytest.raises(RefusedError, match="revoked at event 3"):
                first.decide(decision)

    def test_a_new_stream_under_a_prefix_that_was_read_is_a_conflict(self, space):
        with counting(space) as first, counting(space) as second:
            seen = []

            def decision(context):
                seen.append(len(context.under(COUNTERS, "counter/x/")))
                if len(seen) < 3:
                    count(second, "x/1" if len(seen) == 1 else "elsewhere")
                return [EventDraft("counter/a", Counted(value=1))]

            event = first.decide(decision)[0]
            assert (seen, event.index, event.seen) == ([0, 1], 5, 4)
            assert count(first, "a").version == 2

    def test_an_event_signed_elsewhere_is_judged_and_taken_once(self, space):
        file = Attachment.erasable(b"text")
        draft = EventDraft("counter/a", Counted(value=1), {}, {"file": file})
        with counting(space) as writer:
            runner = writer.signer("runner")
            with writer.view() as view:
                leaf = sign_leaf(body_for(draft, view, view.size), runner)
            count(writer, "meanwhile")
            assert refused(writer, SignedEvent(leaf)) == {"attachment.bytes"}
            assert writer.append(SignedEvent(leaf, [file])).seen == 3
            assert "event.chain" in refused(writer, SignedEvent(leaf, [file]))

    def test_writers_that_race_and_are_killed_lose_and_repeat_nothing(self, space):
        chance, acknowledged = random.Random(1), set()
        for _ in range(2):
            writers = [start_counting(space, name, 100_000) for name in "abc"]
            for process in writers:
                lines = [process.stdout.readline() for _ in range(chance.randint(5, 40))]
                process.kill()
                lines += process.communicate()[0].splitlines(keepends=True)
                acknowledged |= {line.strip() for line in lines if len(line) == 65}
        with counting(space) as writer:
            writer.seal()
        with audited(space) as result:
            assert (result.verdict(), result.findings) == ("passed", [])
            assert len(acknowledged) >= 30
            assert acknowledged <= {event.id for event in result.events("counter/")}

    def test_the_librarys_own_readers_work_on_our_table(self, counted):
        with counting(counted) as writer:
            events = writer.store.events
            assert [each.leaf.body.data["value"] for each in events.get("counter/a")] == [1, 2]
            assert [each.id for each in events.recorder.select_notifications(1, 10)] == [
                1,
                2,
                3,
                4,
                5,
            ]

    def test_a_restored_backup_is_neither_appended_to_nor_passed(self, store, counted):
        roll_back(store, 3)
        with counting(counted) as writer, pytest.raises(EvidenceError, match="would fork"):
            count(writer, "a")
        assert counted.run("audit", "--json").rules == {"seal.since"}

    def test_an_edited_event_is_neither_built_on_nor_sealed(self, store, space):
        with counting(space) as writer:
            count(writer, "a")
        edit_body(store, 3, lambda body: body["data"].update(note="edited"))
        with counting(space) as writer:
            for action in (writer.seal, lambda: count(writer, "a")):
                with pytest.raises(EvidenceError, match="event 3: the signature"):
                    action()

    @pytest.mark.parametrize(
        "column", ["originator_id = 'other'", "originator_version = 7", "topic = 'this:s'"]
    )
    def test_an_edited_index_column_is_found_and_never_imported(self, store, counted, column):
        store.tamper(f"UPDATE events SET {column} WHERE {store.number} = 5")
        with audited(counted) as result:
            assert [(each.rule.id, each.index) for each in result.findings] == [("store.index", 4)]
        assert "this" not in sys.modules

    def test_triggers_stop_an_accident(self, store, counted):
        for accident in (
            "UPDATE events SET topic = 'x'",
            "DELETE FROM events",
            "UPDATE seals SET size = 9",
            "DELETE FROM seals",
            "UPDATE attachments SET name = 'x'",
            "DELETE FROM attachments",
        ):
            with pytest.raises(Exception, match="append-only"):
                store.execute(accident)

    def test_names_and_bytes_come_back_as_they_went_in(self, space):
        names = ["x/Z", "x/é", "x/a'%s{schema}\\", "x/😀", "x/!", 'x/{NULL,"}']
        files = [Attachment.plain(bytes(range(256))), Attachment.plain(b"")]
        with counting(space) as writer:
            carried = {str(n): each for n, each in enumerate([*files, *files])}
            drafts = [EventDraft(f"counter/{n}", Counted(value=1), {}, carried) for n in names]
            writer.decide(lambda _: drafts)
            for beside in ("x", "x0", "x.a/b", "X/a"):
                count(writer, beside)
            assert writer.store.streams_under("counter/x/", 99) == [d.stream for d in drafts]
            assert writer.store.streams_under("counter/x/", 4) == ["counter/x/Z"]
            assert [writer.store.attachment(f.name) for f in files] == [f.stored for f in files]
            small = writer.store.small_attachments([*(f.name for f in files), "sha256:absent"])
            assert dict(small) == {f.name: f.stored for f in files}
            writer.seal()
        with audited(space) as result:
            assert result.findings == []

    def test_a_reader_stops_at_the_size_that_it_first_saw(self, space):
        with counting(space) as writer, closing(open_source(str(space.ledger))) as source:
            writer.decide(
                lambda _: [EventDraft(f"counter/{n}", Counted(value=1)) for n in range(1000)]
            )
            rows = source.rows(1)
            first = next(rows)
            count(writer, "late")
            assert [row.columns.position for row in (first, *rows)] == list(range(1, 1003))

    def test_a_new_ledger_appears_whole_or_not_at_all(self, store, space):
        location = store.elsewhere("new")
        with pytest.raises(KeyboardInterrupt), creating(location):
            assert not exists(location)
            raise KeyboardInterrupt
        assert not exists(location)
        with pytest.raises(InputError, match="exists already"), creating(str(space.ledger)):
            pass

    def test_closing_a_ledger_stops_a_writer_that_is_open(self, space):
        with counting(space) as first, counting(space) as second:
            count(first, "a")
            with pytest.raises(Conflict):
                second.store.close_to_events(3)
            second.store.close_to_events(4)
            with pytest.raises(EvidenceError, match="would fork"):
                count(first, "a")
            with pytest.raises(Conflict):
                first.store.close_to_events(4)

    def test_a_runner_is_alive_exactly_while_it_is_present(self, space):
        with space.writing() as writer, claim_as_runner(writer.store) as mine:
            with claim_as_runner(writer.store) as other:
                assert mine.is_held(other.name) and mine.is_held(mine.name)
            eventually(lambda: not mine.is_held(other.name))
            assert not any(map(mine.is_held, (None, "0" * 16, "f" * 16, "../x")))

    def test_work_is_claimed_by_one_at_a_time(self, space):
        with space.writing() as writer:
            ledger = writer.store, writer.fingerprint
            with claim_work(*ledger, "a"), claim_work(*ledger, "b"):
                for _ in range(2):  # A refusal must not free the claim.
                    with pytest.raises(RefusedError, match="a is being"), claim_work(*ledger, "a"):
                        pass
            with claim_work(*ledger, "a") as again:
                assert again.is_held(again.name)
        assert not list(space.folder.glob("*-runner-*"))
