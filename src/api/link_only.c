/* For libraries with no code of their own, such as those that clients link but never call. */
typedef int hc_translation_unit_must_not_be_empty;
