import gettext
import io
import shutil
import subprocess
import sys

from tests.support import needs

CATALOGUE = needs.ROOT / "console/locale/ja/LC_MESSAGES/django.po"


def run(program, *arguments, **options):
    path = needs.program(program, install="apt-get install gettext")
    done = subprocess.run([path, *arguments], capture_output=True, **options)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def test_every_text_of_the_console_is_translated(tmp_path):
    needs.program("xgettext", install="apt-get install gettext")
    left_out = shutil.ignore_patterns("locale", "__pycache__", "demo", "archive")
    for folder in ("console", "templates"):
        shutil.copytree(needs.ROOT / folder, tmp_path / folder, ignore=left_out)
    (tmp_path / "locale").mkdir()
    extract = "from django.core.management import execute_from_command_line as main; main()"
    without_settings = f"import os; os.environ.pop('DJANGO_SETTINGS_MODULE', None); {extract}"
    command = [sys.executable, "-I", "-c", without_settings, "makemessages", "-l", "ja"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    texts = tmp_path / "locale/ja/LC_MESSAGES/django.po"
    assert 'msgid "Inbox"' in texts.read_text()
    run("msgcmp", CATALOGUE, texts)


def test_the_compiled_catalogue_is_current():
    def entries(compiled):
        return gettext.GNUTranslations(io.BytesIO(compiled))._catalog

    fresh = run("msgfmt", "--check-format", "-o", "-", CATALOGUE)
    assert entries(CATALOGUE.with_suffix(".mo").read_bytes()) == entries(fresh)
