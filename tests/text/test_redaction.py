import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from omstore.text.redaction import redact_secrets


@pytest.mark.parametrize(
    ("form", "secret"),
    [
        ("Use {} for it", "sk-" + "ant-api03-" + "aB3_" * 12),
        ("GH={}", "ghp" + "_" + "a1B2" * 9),
        ("id {}.", "AKIA" + "IOSFODNN7EXAMPLE"),
        ("密钥是{}，谢谢", "sk-" + "a1" * 16),
        ("{}", "eyJhbGciOiJIUzI1NiJ9" + ".eyJzdWIiOiIxIn0.c2lnbmF0dXJl"),
        ("{} ok", "-----BEGIN RSA " + "PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY-----"),
        ("postgres://app:{}@db/app", "p@ss"),
        ("Authorization: Bearer {}", "abcdef0123456789abcdef"),
        ("My password is {}.", "swordfish"),
        ("the password for my bank is {} ok", "Tr0ub4dor&3"),
        ('{{"db_password": {}}}', '"correct horse"'),
        ("AWS_SECRET_ACCESS_KEY={}", "wJalrXUtnFEMI/K7MDENG/bPxRfiCY"),
        ("Mein Passwort ist {}", "geheim123"),
        ("我的密码是{}，别忘了", "abc123"),
        ("My PIN is {}", "4711"),
        ("card {}, thanks", "4111-1111-1111-1111"),
        ("卡号{}。", "378282246310005"),
        ("My card is {}", "4111\xa01111\u202f1111\u20091111"),
        ("İİİ password is {}", "hunter2"),
        ("https://{}@github.com/a/b", "0123456789abcdef0123456789abcdef"),
        ("redis://:{}@cache:6379", "ab/cd+ef"),
        ("app:{}@tcp(db:3306)/app", "swordfish"),
        ("jdbc:oracle:thin:scott/{}@db", "tiger"),
        ("db:5432:app:ada:{}", "swordfish"),
        ("https://a.example/f?sv=1&sig={}&se=2", "Zm9vYmFyYmF6cXV4%2Bcg"),
        ("https://a.example/f?key={}&q=2", "a1b2c3d4e5f6a7b8"),
        ('{{"authorization": "Basic {}"}}', "YWRhOnNlY3JldA=="),
        ("Authorization: Token {}", "9944b09199c6"),
        ("Cookie: session={0}; csrf={0} was sent", "9f8e7d6c"),
        ("Set-Cookie: id={}; Path=/; Max-Age=60", "a3fWa"),
        ("curl -b 'sid={}' localhost", "a3fWa"),
        ("JSESSIONID={}", "1A530637289A03B07199A44E8D531427"),
        ("STRIPE_KEY={}", "a1b2c3d4e5f6a7b8"),
        ("client_secret: {}", "s3cr3t!x"),
    ],
)
def test_secrets_are_replaced(form, secret):
    assert redact_secrets(form.format(secret)) == form.format("[redacted]")


@pytest.mark.parametrize(
    "password",
    [
        *("$unshine42", "*Tr0ub4dor", "%h7Kq2!x", "Kx7(pq29", "Blue.Falcon", "Stargazing"),
        *("[x9]Kq!2", "<Kq7x2>", "o'Neil99", "correct horse battery staple", "swordfish"),
    ],
)
@pytest.mark.parametrize("form", ["My password is {}.", "Password: {}"])
def test_a_password_may_have_any_form(form, password):
    assert redact_secrets(form.format(password)) == form.format("[redacted]")


ANNOUNCEMENTS = [
    *(
        "Password:\n{}",
        "password is:\n```\n{}\n```",
        "password: |\n  {}",
        "Password:\r\n\r\n{}\r\n",
    ),
    *("**Password:** {}", "**Password**: {}", "<b>Password:</b> {}", "| password | {} |"),
    *("password:\t{}", "password     = {}", "password\xa0is\xa0{}", "Password (admin): {}"),
    *(
        "My password's {}",
        "The password - {}",
        "I changed my password to {}.",
        "пароль от почты: {}",
    ),
    *("<password>{}</password>", "name: DB_PASSWORD\n  value: {}", "DB_PASS={}", "pw: {}"),
    *("Server=db;Pwd={};Uid=sa", "/login?password={}&next=1", r"password: {}\nuser: ada"),
    *("requirepass {}", "machine a login ada password {}", "app --password {} --verbose"),
    *(
        "mysql -u root -p{} shop",
        "mysqldump \\\n  -p{} shop",
        "7z x -p{} a.7z",
        "unzip -P {} a.zip",
    ),
    *("curl -u ada:{} localhost", "curl -su 'ada:{}' localhost", "curl --user=ada:{} localhost"),
    *("sshpass -p {} ssh -p 22 a", "docker login -u ada -p {}", "redis-cli -a {} ping"),
    *("mongosh -u ada -p {}", "sqlcmd -U sa -P {}", "ldapsearch -w {}", "http -a ada:{} localhost"),
    *("smbclient -U ada%{} //a/b", "htpasswd -bc users ada {}", "sqlplus ada/{}@db"),
    *("echo {} | sudo -S ls", "keytool -storepass {}", "openssl enc -pass pass:{}"),
]
QUOTING = [
    *("'password' => {}", "password := {}", "password: str = {}", "env['PASSWORD'] = {}"),
    *(
        "define('DB_PASSWORD', {});",
        "user.setPassword({})",
        "IDENTIFIED BY {};",
        "WITH PASSWORD {}",
    ),
    *('<add key="password" value={} />', "get(url, auth=('ada', {}))", "mysql -p{}"),
]


@pytest.mark.parametrize("password", ["hunter2", "swordfish"])
def test_a_password_may_be_announced_in_any_way(password):
    cases = [(form, password) for form in ANNOUNCEMENTS] + [(it, f"'{password}'") for it in QUOTING]
    redacted = [redact_secrets(form.format(secret)) for form, secret in cases]
    assert redacted == [form.format("[redacted]") for form, _ in cases]


@pytest.mark.parametrize(
    "form",
    [
        "{} is my wifi password",
        "What is the password?\n{}",
        "user: ada pass: {}",
        "My login is ada / {}.",
        "Password:\n{} and the user is ada",
        "| User | Password |\n|---|---|\n| ada | {0} |\n| bo | {0} |",
        "user,password,role\nada,{},admin",
    ],
)
def test_a_weaker_hint_is_enough_for_what_is_no_word(form):
    assert redact_secrets(form.format("hunter2")) == form.format("[redacted]")


FRAGMENTS = [
    *(part for form in ANNOUNCEMENTS + QUOTING for part in form.split("{}")),
    *("hunter2", "swordfish", "4111111111111111", "sk-" + "a1" * 10, "[redacted]", "token="),
    *("Cookie: a=", "://a:", *" \n\"'@;:|"),
]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=8).map("".join))
@example("password is hunter2 4111111111111111.4111111111111111")
@example("sk-" + "a1" * 10 + ".4111111111111111")
def test_redacting_again_changes_nothing(text):
    once = redact_secrets(text)
    assert redact_secrets(once) == once


@pytest.mark.parametrize(
    "text",
    [
        "I forgot my password. The password is expired, and a password manager would help.",
        "password = os.environ['PASSWORD']; token = get_token(); max_tokens=16000",
        "def login(password: str): pass",
        "Order 4111111111111112 at 1763681581544, commit 3c3eb21aa0b1c2d3e4f5a6b7c8d9e0f1a2b3c4d5",
        "task-runner-configuration-file and sk-learn-compatible-estimators",
        "https://example.com:8080/a@b",
        "The secret is patience.",
        "The password is stored securely. My password is too short. The password is missing.",
        "Enter your password to continue. A password is case sensitive.",
        "**Password:** Must have at least 8 characters.",
        "Password: 12-character minimum, hashed with bcrypt",
        "password: The user's password, in plain text.",
        "if not password:\n    return\n",
        "password:\n  type: string\n  minLength: 8",
        "User(name=name, password=hashed_password, token=self.token)",
        "const user = { password: req.body.password, key: keys[0] };",
        "password: { type: String }, password: z.string().min(8)",
        'errors = {"password": "Password is required"}; fields = ("password", "email")',
        "PASSWORD=$DB_PASSWORD; password: ${{ secrets.PW }}; password=<your password>",
        "Password: ********",
        "| Name | Password | Role |\n|---|---|---|",
        '<input type="password" name="password"> <label>Password</label>',
        "mysql -u root -p shop; mkdir -p a/b && docker run --name mysql -p3306:3306 mysql",
        'curl -u "$USER:$TOKEN" localhost; docker run -u 1000:1000 app; sshpass -e ssh -p 22 a',
        "docker login --password-stdin registry.example",
        "I baked a cookie: flour, sugar and butter. The second pass: refine the draft.",
        "cache_key = 'user:12345:profile'",
        "Monthly pass: $100/month; fastcgi_pass php:9000; mongodb://<user>:<password>@db/app",
        "get(url,\n    cookies=cookies,\n    query=query,\n)",
        "user=your_user password=your_password host=localhost",
    ],
)
def test_ordinary_text_stays(text):
    assert redact_secrets(text) == text
