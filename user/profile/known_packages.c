/* SPDX-License-Identifier: MIT */
#include "profile/known_packages.h"

#include <glib.h>
#include <string.h>

/* Each name has a space on both sides. */
static const char standard[] =
	" _collections_abc _colorize _compression _py_abc _py_warnings _pydatetime _pydecimal _pyio _pylong _pyrepl"
	" _sitebuiltins _strptime _threading_local _weakrefset abc annotationlib argparse ast asyncio base64 bdb"
	" bisect bz2 cProfile calendar cgi cmd code codecs codeop collections colorsys compileall compression"
	" concurrent configparser contextlib contextvars copy copyreg csv ctypes curses dataclasses datetime dbm"
	" decimal difflib dis distutils doctest email encodings enum filecmp fileinput fnmatch fractions ftplib"
	" functools genericpath getopt getpass gettext glob graphlib gzip hashlib heapq hmac html http imaplib imp"
	" importlib inspect io ipaddress json keyword lib2to3 linecache locale logging lzma mailbox mimetypes"
	" multiprocessing netrc ntpath numbers opcode operator optparse os pathlib pdb pickle pickletools pkgutil"
	" platform plistlib poplib posixpath pprint profile profiling pstats pty py_compile pydoc queue quopri"
	" random re reprlib runpy sched secrets selectors shelve shlex shutil signal site smtplib socket"
	" socketserver sqlite3 sre_compile sre_constants sre_parse ssl stat statistics string stringprep struct"
	" subprocess symtable sysconfig tarfile tempfile textwrap threading timeit tkinter token tokenize tomllib"
	" trace traceback tracemalloc types typing unittest urllib uu uuid venv warnings wave weakref webbrowser"
	" wsgiref xml xmlrpc zipapp zipfile zipimport zoneinfo ";

static const char popular[] =
	" IPython PIL _pytest aiohttp amqp anyio asgiref asyncpg attr billiard boto3 botocore celery click"
	" corsheaders coverage cryptography daphne dask dateutil ddtrace django fastapi flask gevent google granian"
	" greenlet grpc gunicorn h11 httpcore httptools httpx hypercorn ipykernel jinja2 joblib kombu lxml"
	" markupsafe matplotlib newrelic numba numpy opentelemetry packaging pandas pip pkg_resources pluggy polars"
	" prometheus_client psycopg psycopg2 pyarrow pydantic pydantic_core pymongo pymysql pytest pytz redis"
	" requests rest_framework rich rq scipy sentry_sdk setuptools sklearn sqlalchemy sqlparse starlette"
	" tensorflow torch tornado tqdm traitlets twisted typer urllib3 uvicorn"
	" uvloop waitress werkzeug whitenoise yaml zmq ";

static const char popular_modules[] = " six threadpoolctl typing_extensions ";

static bool is_listed(const char *list, const char *name)
{
	g_autofree char *word = g_strconcat(" ", name, " ", NULL);

	return !strchr(name, ' ') && strstr(list, word);
}

bool known_packages__has(const char *name)
{
	return is_listed(standard, name) || is_listed(popular, name) || is_listed(popular_modules, name);
}

bool known_packages__is_library(const char *name, bool is_directory)
{
	return is_listed(is_directory ? popular : popular_modules, name);
}
