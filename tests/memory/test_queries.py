from memory.models import Customer, Message, Site
from memory.queries import rows_by


def stored(row):
    return {field.attname: getattr(row, field.attname) for field in row._meta.fields}


def test_rows_read_the_same_as_through_the_orm(api):
    api.say("Hello")
    for model in (Site, Customer, Message):
        expected = model.objects.first()
        (row,) = rows_by(model, ("id",), [str(expected.id)])
        assert (stored(row), row._state.adding) == (stored(expected), False)
    assert rows_by(Message, ("id",), []) == []
    assert len(rows_by(Message, ("seq", "reply_to"), [1])) == 2
