from ciphermill_service.settings import Settings


def test_names_are_read_in_any_case(monkeypatch):
    monkeypatch.setenv("CIPHERMILL_LOG_LEVEL", "INFO")
    monkeypatch.setenv("CIPHERMILL_BACKENDS", "Native, GMPY2")
    monkeypatch.setenv("CIPHERMILL_ALLOWED_ORIGINS", "https://App.Example/,http://localhost:3000")
    settings = Settings()
    assert (settings.log_level, settings.backends) == ("info", ["native", "gmpy2"])
    assert settings.allowed_origins == ["https://app.example", "http://localhost:3000"]
