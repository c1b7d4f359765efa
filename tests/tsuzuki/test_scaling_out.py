from tests.support.socket import ORIGIN, Visitor


def test_two_web_processes_and_a_worker_are_one_installation(new_cluster):
    cluster = new_cluster()
    one, other = cluster.new_process().start(), cluster.new_process().start()
    cluster.new_process().start_worker()
    site = one.create_site([ORIGIN])
    here = Visitor(one, site).hello(identity=site.identity("ada"))
    here.say("I live in Tromsø")
    there = Visitor(other, site).hello(identity=site.identity("ada"))
    assert "Tromsø" in site.api.facts()[0]["text"]
    assert "Tromsø" in there.say("Where do I live?")
    while len(here.texts) < 4:
        here.next("sync")
