"""The machinery that keeps results consistent with inputs. It knows no particular analysis."""
