"""One migration in many repositories."""

import shutil

import pytest

from benchmarks.crew import RENAME, Crew, role_of
from tests.commands import WfBot
from tests.crew import MIGRATE, done, edit, modules, rejecting, verdicts
from tests.fakes.github_reviews import Review, add
from tests.fakes.model import output
from tests.projects import Project

BY_RULE = (*MIGRATE, "--rewrite", "new($A)")


@pytest.fixture
def wf(wf, tmp_path):
    """In a folder that is no repository."""
    return WfBot(tmp_path)


@pytest.fixture
def make(tmp_path):
    def make(name, files=None):
        project = Project.create(tmp_path / "src" / name)
        project.commit(modules(f"{name}_1", f"{name}_2") if files is None else files)
        return project

    return make


@pytest.fixture
def host(github, make):
    def host(name, files=None, **about):
        hub = github.add_repository(f"acme/{name}", **about)
        hub.host(make(name, files))
        return hub

    return host


@pytest.fixture
def listing(tmp_path):
    def listing(*lines):
        (tmp_path / "repos.txt").write_text("\n".join(map(str, lines)))
        return "--repos", "repos.txt"

    return listing


def column(result, key):
    return [row[key] for row in result["repos"]]


def roles(model):
    return [role_of(request) for request in model.requests]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_list_is_read_as_people_save_it(wf, make, tmp_path, encoding):
    make("a"), make("b c")
    text = '# Ours\r\n\r\n  src/a  # first\r\n"src/b c",\r\n./src/a/\r\n- src/a\r\nsrc/a\tAn app\tpublic\r\n'
    (tmp_path / "repos.txt").write_bytes(text.encode(encoding))
    result = wf.json(*BY_RULE, "--repos", "repos.txt", "--dry-run")
    assert column(result, "repo") == ["src/a", "src/b c"]
    assert [len(sites) for sites in column(result, "sites")] == [2, 2]
    assert not (tmp_path / "src/a/.git/wf-bot").exists()


def test_each_repository_has_its_own_checks_and_a_bad_one_stops_no_other(wf, make, listing, tmp_path):
    own = make("own", modules("a") | {".wf-bot/config.yml": "checks: ['grep -q value a.py']"})
    make("detected", modules("a") | {"Makefile": "test:\n\tgrep -q value a.py\n"})
    make("untested")
    make("failing", modules("a") | {".wf-bot/config.yml": "checks: ['false']"})
    make("greedy", modules("a") | {".wf-bot/config.yml": "no_sandbox: true"})
    empty = Project.create(tmp_path / "empty")
    names = (
        "src/failing",
        "./gone",
        empty.root.as_uri(),
        "src/greedy",
        "src/own",
        "src/detected",
        "src/untested",
    )
    result = wf.json(*BY_RULE, *listing(*names), code=1)
    assert column(result, "status") == ["refused"] * 4 + ["done"] * 3
    for error, words in zip(
        column(result, "error"), ("false", "no folder", "empty", "no_sandbox"), strict=False
    ):
        assert words in error
    checks = [
        [check["command"] for check in batches[0]["checks"]] for batches in column(result, "batches")[4:]
    ]
    assert checks == [["grep -q value a.py"], ["make test"], []]
    assert column(result, "untested")[4:] == [False, False, True]
    assert own.show("wf-bot/call-new/all", "a.py") == b"value = new(1)\n"
    assert own.git("status", "--porcelain") == ""
    assert "wf-bot/call-new/all" in wf("status", "call-new").out


def test_later_repositories_need_no_planner_and_no_author(wf, make, listing, model):
    model.answer = Crew(RENAME)
    command = ("migrate", "Call new", *listing(*(make(name).root for name in "abcdef")), *model.flags)
    result = wf.json(*command)
    made_by = [{site["by"] for site in sites} for sites in column(result, "sites")]
    assert made_by == [{"agent"}] * 3 + [{"rule"}] * 3
    assert [usage["requests"] for usage in column(result, "usage")[3:]] == [1] * 3, "each has its reviewer"
    assert (roles(model).count("planner"), roles(model).count("learner")) == (2, 1)
    assert result["usage"]["requests"] == len(model.requests)
    assert wf.json(*command)["usage"]["requests"] == 0


def test_an_inherited_rule_that_is_rejected_goes_to_an_author(wf, make, listing, model, monkeypatch):
    monkeypatch.setenv("WF_BOT_REPOS_AT_ONCE", "1")
    crew, rejected = Crew(RENAME), []

    def answer(request):
        if role_of(request) == "reviewer" and "d_1.py" in request.prompt and not rejected:
            rejected.append(request)
            return rejecting(request, "d_1.py", "Say that it is new.")
        if (
            role_of(request) == "author"
            and "Say that it is new." in request.prompt
            and "d_1.py" in request.prompt
        ):
            return [edit("d_1.py", "new(1)", "new(1)  # new"), done()]
        return crew(request)

    model.answer = answer
    own_role = {".wf-bot/prompts/unused.md": "Mine."}
    projects = [*map(make, "abcde"), make("f", {"f.py": "value = old(1)\n"} | own_role)]
    wf.json(*MIGRATE, *listing(*(each.root for each in projects)), *model.flags)
    assert projects[3].show("wf-bot/call-new/all", "d_1.py") == b"value = new(1)  # new\n"
    told = {
        name: any("Say that it is new." in r.prompt for r in model.requests if name in r.prompt)
        for name in ("e_1.py", "f.py")
    }
    assert told == {"e_1.py": True, "f.py": False}


def test_a_first_wave_that_fails_stops_the_rest_until_a_resume(wf, make, listing, model):
    crew = Crew(RENAME)
    model.answer = lambda request: (
        verdicts(request, False) if role_of(request) == "reviewer" else crew(request)
    )
    projects = [make(name, modules(name)) for name in "abcd"]
    result = wf.json(*MIGRATE, *listing(*(each.root for each in projects)), *model.flags, code=1)
    assert column(result, "status") == ["failed"] * 3 + ["stopped"]
    assert not any("d.py" in request.prompt for request in model.requests)
    model.answer = crew
    assert column(wf.json("runs", "resume", result["run_id"]), "status") == ["done"] * 4


def test_a_first_wave_that_was_interrupted_still_stops_the_rest(wf, make, listing, model):
    crew = Crew(RENAME)
    model.answer = lambda request: (
        verdicts(request, False) if role_of(request) == "reviewer" else crew(request)
    )
    repos = listing(*(make(name, modules(name)).root for name in "abcd"))
    stopped = wf.json(*MIGRATE, *repos, *model.flags, "--budget", 1, code=3)
    result = wf.json("runs", "resume", stopped["run_id"], "--budget", "5m", code=1)
    assert column(result, "status") == ["failed"] * 3 + ["stopped"]
    assert not any("d.py" in request.prompt for request in model.requests)


@pytest.mark.parametrize("has_prompts", [False, True])
def test_a_published_plan_is_shared_unless_its_repository_instructs_agents(
    wf, host, listing, model, tmp_path, has_prompts
):
    model.answer = Crew(RENAME)
    host("a", modules("a") | ({".wf-bot/prompts/unused.md": "Mine."} if has_prompts else {})), host("b")
    wf.json("migrate", "Call new", *listing("acme/a"), "--pr", *model.flags)
    planned = roles(model).count("planner")
    listing("acme/b", "acme/a")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    WfBot(elsewhere).json("migrate", "Call new", "--repos", "../repos.txt", "--pr", "--dry-run", *model.flags)
    assert (roles(model).count("planner") > planned) == has_prompts


def test_a_repository_with_no_tests_gets_a_draft(wf, host, listing):
    hubs = host("a"), host("b", modules("b") | {"Makefile": "test:\n\tgrep -q value b.py\n"})
    wf.json(*BY_RULE, *listing("acme/a", "acme/b"), "--pr")
    assert [pull.draft for hub in hubs for pull in hub.pulls.values()] == [True, False]


def test_a_public_repository_is_shown_nothing_from_a_private_one(wf, host, listing, model, monkeypatch):
    def answer(request):
        if role_of(request) != "planner":
            return Crew(RENAME)(request)
        decisions = ["Do as hidden_1.py does."] * ("hidden" in request.text)
        return output(
            {"langs": ["python"], "patterns": [RENAME.pattern], "clues": "", "decisions": decisions}
        )

    monkeypatch.setenv("WF_BOT_REPOS_AT_ONCE", "1")
    model.answer = answer
    host("hidden", private=True), host("open"), host("inner", private=True)

    listed = listing("acme/hidden", "acme/open", "acme/inner")
    wf.json("migrate", "Call new", *listed, "--pr", "--no-learn", *model.flags)

    def shown(name):
        return "".join(request.text for request in model.requests if f'<code path="{name}_' in request.text)

    assert "open_1.py" in shown("open") and "hidden" not in shown("open")
    assert "Do as hidden_1.py does." in shown("inner")


def test_a_token_in_place_of_a_urls_user_is_not_shown(wf, host, listing):
    token = "0123456789abcdef" * 2
    url = host("a").clone_url
    result = wf(*BY_RULE, *listing(url.replace("://", f"://{token}@")), "--dry-run", "--json")
    assert column(result.json, "repo") == [url]
    assert token not in result.out + result.err


def test_one_budget_covers_all_repositories_and_attempts(wf, make, listing, model, monkeypatch):
    monkeypatch.setenv("WF_BOT_REPOS_AT_ONCE", "1")
    model.answer = Crew(RENAME)
    repos = listing(make("a").root, make("b").root)
    stopped = wf.json(*MIGRATE, *repos, *model.flags, "--budget", 1, code=3)
    assert len(model.requests) == 1
    wf.json("runs", "resume", stopped["run_id"], code=3)
    assert len(model.requests) == 1
    wf.json("runs", "resume", stopped["run_id"], "--budget", "1m")
    assert roles(model).count("author") == 2


def test_an_organization_shares_one_cap_and_a_second_machine_changes_nothing(
    wf, host, github, model, monkeypatch, tmp_path
):
    github.page_size, model.answer = 2, Crew(RENAME)
    a, b, c = (host(name, topics=["python"]) for name in "abc")
    host("other"), host("fork", topics=["python"], fork=True), host("old", topics=["python"], archived=True)
    chosen = ("--org", "acme", "--topic", "Python")
    command = ("migrate", "Call new", *chosen, "--pr", "--max-prs", 2, *model.flags)
    result = wf.json(*command)
    assert column(result, "repo") == ["acme/a", "acme/b", "acme/c"]
    assert [len(hub.pulls) for hub in (a, b, c, github)] == [1, 1, 0, 0], "GITHUB_REPOSITORY names the last"

    a.merge(next(iter(a.pulls)))
    wf.json(*command)
    b.close(next(iter(b.pulls)))
    (pull,) = c.pulls.values()
    c.statuses[pull.head_sha] = "failure"
    add(c, Review, pull.number, "", commit=pull.head_sha, author="maintainer", state="APPROVED")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another machine"))
    status = wf.json("status", "call-new", *chosen)
    pulls = [(each["state"], each["ci"], each["review"]) for (each,) in column(status, "pulls")]
    assert pulls == [("merged", None, None), ("closed", None, None), ("draft", "failing", "approved")]
    assert [(sites["migrated"], sites["left"]) for sites in column(status, "sites")] == [
        (2, 0),
        (0, 2),
        (2, 0),
    ]

    c.statuses.clear()
    writes = len([each for each in github.writes if "graphql" not in each.path])
    assert wf.json(*command)["usage"]["requests"] == 0
    assert len([each for each in github.writes if "graphql" not in each.path]) == writes


def test_missing_archived_and_foreign_repositories_get_their_reasons(wf, host, make, listing):
    host("old", archived=True)
    hub = host("a")
    elsewhere = make("elsewhere")
    elsewhere.git("remote", "add", "origin", "git@gitlab.example.com:acme/a.git")
    repos = listing("acme/gone", "acme/old", elsewhere.root, "ACME/A", hub.clone_url)
    result = wf.json(*BY_RULE, *repos, "--pr", code=1)
    assert column(result, "status") == ["refused"] * 3 + ["done"]
    for error, words in zip(column(result, "error"), ("does not exist", "archived", "GitLab"), strict=False):
        assert words in error
    assert len(hub.pulls) == 1


def test_only_clones_with_unpublished_work_outlast_the_cache(wf, make, listing, home, monkeypatch):
    monkeypatch.setenv("WF_BOT_CLONE_CACHE_MB", "0")
    result = wf.json(*BY_RULE, *listing(make("a").root.as_uri(), make("b", {"b.py": ""}).root.as_uri()))
    assert [str(each.parent) for each in home.glob(".cache/wf-bot/clones/*/.git")] == column(
        result, "folder"
    )[:1]


def test_shards_take_whole_repositories_and_only_publish_writes(wf, host, github, monkeypatch, tmp_path):
    hubs = [host(name, topics=["x"]) for name in "abc"]
    options = (*BY_RULE[2:], "--org", "acme", "--topic", "x")
    with monkeypatch.context() as reading:
        reading.setenv("GITHUB_TOKEN", github.token(write=False))
        shares = [
            wf.json("migrate", "Call new", *options, "--pr", "--shard", f"{n}/2", "--out", "out")
            for n in (1, 2)
        ]
    assert sorted(name for share in shares for name in column(share, "repo")) == [
        "acme/a",
        "acme/b",
        "acme/c",
    ]
    hubs[0].commit("main", {"later.txt": ""})
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another machine"))
    wf.json("publish", "out", *options, "--max-prs", 2)
    assert [len(hub.pulls) for hub in hubs] == [1, 1, 0]


def test_a_second_run_and_status_work_without_the_routes_that_gitea_lacks(wf, host, github, listing):
    host("a"), github.add_repository("acme/empty")
    github.fail(r"pulls/\d+/comments|check-runs|empty/pulls", 404, times=float("inf"))
    for _ in range(2):
        result = wf.json(*BY_RULE, *listing("acme/a", "acme/empty"), "--pr", code=1)
        assert column(result, "status") == ["done", "refused"]
    assert [len(pulls) for pulls in column(wf.json("status", "call-new"), "pulls")] == [1, 0]


def test_a_clones_check_cannot_read_another_clone(wf, make, listing, home):
    if not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed")
    peek = f"test -e b.py && test $(ls {home}/.cache/wf-bot/clones/*/*.py | wc -l) = 1"
    first, second = make("a"), make("b", modules("b") | {".wf-bot/config.yml": f"checks: ['{peek}']"})
    wf.json(*BY_RULE, *listing(first.root.as_uri()))
    assert column(wf.json(*BY_RULE, *listing(second.root.as_uri())), "untested") == [False]


def test_a_check_cannot_read_another_listed_folder(wf, make, listing):
    if not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed")
    first = make("a")
    peek = f"{first.root}/a_1.py"
    second = make("b", modules("b") | {".wf-bot/config.yml": f"checks: ['test -e b.py && ! ls {peek}']"})

    result = wf.json(*BY_RULE, *listing(first.root, second.root))

    assert column(result, "status") == ["done", "done"] and column(result, "untested") == [True, False]


def test_status_of_one_repository(project, github, wf):
    project.commit(modules("a"))
    github.host(project)
    wf = WfBot(project.root)
    assert "call-new" in wf("status", "call-new").err
    wf.json(*BY_RULE, "--pr")
    (row,) = wf.json("status", "Call new")["repos"]
    assert (row["repo"], row["sites"]["migrated"]) == ("acme/widgets", 1)
    assert [(each["state"], each["ci"], each["review"]) for each in row["pulls"]] == [
        ("open", "none", "waiting")
    ]
