/* DVPP, version 2: numbered channels in place of streams. Link libacl_dvpp_mpi.so. docs/media.md is
 * its manual. A timeout is in milliseconds, and -1 is no limit. */
#ifndef HOSTCANN_HI_DVPP_H
#define HOSTCANN_HI_DVPP_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef char hi_char;
typedef signed char hi_s8;
typedef unsigned char hi_u8;
typedef short hi_s16;
typedef unsigned short hi_u16;
typedef int hi_s32;
typedef unsigned hi_u32;
typedef long long hi_s64;
typedef unsigned long long hi_u64;
typedef float hi_float;
typedef double hi_double;
typedef void hi_void;
typedef enum hi_bool { HI_FALSE = 0, HI_TRUE = 1 } hi_bool;

typedef hi_s32 hi_vpc_chn;
typedef hi_s32 hi_vdec_chn;
typedef hi_s32 hi_venc_chn;
typedef hi_s32 hi_pngd_chn;

#define HI_NULL 0L
#define HI_SUCCESS 0
#define HI_FAILURE (-1)

#define DEFAULT_ALIGN 32
#ifndef ALIGN_UP
#define ALIGN_UP(value, multiple) (((value) + (multiple)-1) / (multiple) * (multiple))
#endif

#define VDEC_MAX_CHN_NUM 256
#define PNGD_MAX_CHN_NUM 128

/* ---- Errors: a module and a cause ---- */

typedef enum hi_mod_id {
    HI_ID_SYS = 2,
    HI_ID_VDEC = 5,
    HI_ID_VPC = 7,
    HI_ID_VENC = 8,
    HI_ID_JPEGE = 11,
    HI_ID_JPEGD = 14,
    HI_ID_VGS = 45,
    HI_ID_PNGD = 64,
} hi_mod_id;

typedef enum hi_err_code {
    HI_ERR_INVALID_CHN_ID = 2,
    HI_ERR_ILLEGAL_PARAM = 3,
    HI_ERR_EXIST = 4,
    HI_ERR_UNEXIST = 5,
    HI_ERR_NULL_PTR = 6,
    HI_ERR_NOT_SUPPORT = 8,
    HI_ERR_NOT_PERM = 9,
    HI_ERR_NO_MEM = 12,
    HI_ERR_BUF_EMPTY = 14,
    HI_ERR_BUF_FULL = 15,
    HI_ERR_SYS_NOT_READY = 16,
    HI_ERR_BAD_ADDR = 17,
    HI_ERR_TIMEOUT = 20,
    HI_ERR_SYS_ERROR = 21,
} hi_err_code;

#define HI_DEFINE_ERR(module, cause)                                                               \
    ((hi_s32)(0xA0008000u | (hi_u32)(module) << 16 | (hi_u32)(cause)))

/* HI_ERR_VDEC_BUF_FULL and so on. */
#define HI_ERRORS_OF(module)                                                                       \
    HI_ERR_##module##_INVALID_CHN_ID = HI_DEFINE_ERR(HI_ID_##module, HI_ERR_INVALID_CHN_ID),       \
    HI_ERR_##module##_ILLEGAL_PARAM = HI_DEFINE_ERR(HI_ID_##module, HI_ERR_ILLEGAL_PARAM),         \
    HI_ERR_##module##_EXIST = HI_DEFINE_ERR(HI_ID_##module, HI_ERR_EXIST),                         \
    HI_ERR_##module##_UNEXIST = HI_DEFINE_ERR(HI_ID_##module, HI_ERR_UNEXIST),                     \
    HI_ERR_##module##_NULL_PTR = HI_DEFINE_ERR(HI_ID_##module, HI_ERR_NULL_PTR),                   \
    HI_ERR_##module##_NOT_SUPPORT = HI_DEFINE_ERR(HI_ID_##module, HI_ERR_NOT_SUPPORT),             \
    HI_ERR_##module##_NOT_PERM = HI_DEFINE_ERR(HI_ID_##module, HI_ERR_NOT_PERM),                   \
    HI_ERR_##module##_NO_MEM = HI_DEFINE_ERR(HI_ID_##module, HI_ERR_NO_MEM),                       \
    HI_ERR_##module##_BUF_EMPTY = HI_DEFINE_ERR(HI_ID_##module, HI_ERR_BUF_EMPTY),                 \
    HI_ERR_##module##_BUF_FULL = HI_DEFINE_ERR(HI_ID_##module, HI_ERR_BUF_FULL),                   \
    HI_ERR_##module##_SYS_NOT_READY = HI_DEFINE_ERR(HI_ID_##module, HI_ERR_SYS_NOT_READY),         \
    HI_ERR_##module##_BAD_ADDR = HI_DEFINE_ERR(HI_ID_##module, HI_ERR_BAD_ADDR),                   \
    HI_ERR_##module##_TIMEOUT = HI_DEFINE_ERR(HI_ID_##module, HI_ERR_TIMEOUT)

enum { HI_ERRORS_OF(VPC), HI_ERRORS_OF(VDEC), HI_ERRORS_OF(VENC), HI_ERRORS_OF(PNGD) };

/* ---- Pictures ---- */

typedef enum hi_pixel_format {
    HI_PIXEL_FORMAT_YUV_400 = 0,
    HI_PIXEL_FORMAT_YUV_SEMIPLANAR_420 = 1,
    HI_PIXEL_FORMAT_YVU_SEMIPLANAR_420 = 2,
    HI_PIXEL_FORMAT_YUV_SEMIPLANAR_422 = 3,
    HI_PIXEL_FORMAT_YVU_SEMIPLANAR_422 = 4,
    HI_PIXEL_FORMAT_YUV_SEMIPLANAR_444 = 5,
    HI_PIXEL_FORMAT_YVU_SEMIPLANAR_444 = 6,
    HI_PIXEL_FORMAT_YUYV_PACKED_422 = 7,
    HI_PIXEL_FORMAT_UYVY_PACKED_422 = 8,
    HI_PIXEL_FORMAT_YVYU_PACKED_422 = 9,
    HI_PIXEL_FORMAT_VYUY_PACKED_422 = 10,
    HI_PIXEL_FORMAT_YUV_PACKED_444 = 11,
    HI_PIXEL_FORMAT_RGB_888 = 12,
    HI_PIXEL_FORMAT_BGR_888 = 13,
    HI_PIXEL_FORMAT_ARGB_8888 = 14,
    HI_PIXEL_FORMAT_ABGR_8888 = 15,
    HI_PIXEL_FORMAT_RGBA_8888 = 16,
    HI_PIXEL_FORMAT_BGRA_8888 = 17,
    HI_PIXEL_FORMAT_YUV_SEMIPLANAR_440 = 1000,
    HI_PIXEL_FORMAT_YVU_SEMIPLANAR_440 = 1001,
    HI_PIXEL_FORMAT_FLOAT32 = 1002, /* no call takes it */
    HI_PIXEL_FORMAT_BUTT = 1003,
    HI_PIXEL_FORMAT_UNKNOWN = 10000, /* for a decoder: the file's own */
} hi_pixel_format;

typedef enum hi_payload_type {
    HI_PT_JPEG = 26,
    HI_PT_H264 = 96,
    HI_PT_H265 = 265,
    HI_PT_PNG = 1500
} hi_payload_type;
typedef enum hi_data_bit_width {
    HI_DATA_BIT_WIDTH_8,
    HI_DATA_BIT_WIDTH_10,
    HI_DATA_BIT_WIDTH_12,
    HI_DATA_BIT_WIDTH_14,
    HI_DATA_BIT_WIDTH_16
} hi_data_bit_width;
typedef enum hi_compress_mode { HI_COMPRESS_MODE_NONE, HI_COMPRESS_MODE_HFBC } hi_compress_mode;
typedef enum hi_video_format { HI_VIDEO_FORMAT_LINEAR, HI_VIDEO_FORMAT_TILE_64x16 } hi_video_format;
typedef enum hi_video_field { HI_VIDEO_FIELD_FRAME = 4 } hi_video_field;
typedef enum hi_dynamic_range { HI_DYNAMIC_RANGE_SDR8 } hi_dynamic_range;
typedef enum hi_color_gamut { HI_COLOR_GAMUT_BT601, HI_COLOR_GAMUT_BT709 } hi_color_gamut;

typedef enum hi_jpeg_raw_format {
    HI_JPEG_RAW_FORMAT_YUV444,
    HI_JPEG_RAW_FORMAT_YUV422,
    HI_JPEG_RAW_FORMAT_YUV420,
    HI_JPEG_RAW_FORMAT_YUV440,
    HI_JPEG_RAW_FORMAT_YUV400,
} hi_jpeg_raw_format;

typedef enum hi_png_color_format {
    HI_PNG_COLOR_FORMAT_GRAY = 0,
    HI_PNG_COLOR_FORMAT_RGB = 2,
    HI_PNG_COLOR_FORMAT_AGRAY = 4,
    HI_PNG_COLOR_FORMAT_ARGB = 6
} hi_png_color_format;

typedef struct hi_video_size {
    hi_u32 width, height;
} hi_video_size;

typedef struct hi_pic_info {
    hi_void *picture_address;
    hi_u32 picture_buffer_size;
    hi_u32 picture_width, picture_height;
    hi_u32 picture_width_stride, picture_height_stride;
    hi_pixel_format picture_format;
} hi_pic_info;

typedef hi_pic_info hi_vpc_pic_info;

typedef struct hi_video_frame {
    hi_u32 width, height;
    hi_video_field field;
    hi_pixel_format pixel_format;
    hi_video_format video_format;
    hi_compress_mode compress_mode;
    hi_dynamic_range dynamic_range;
    hi_color_gamut color_gamut;
    hi_u32 header_stride[3], width_stride[3], height_stride[3];
    hi_void *header_virt_addr[3];
    hi_void *virt_addr[3]; /* the luma, and the chroma, which is whole rows further on */
    hi_u32 time_ref;
    hi_u64 pts;
    hi_u32 frame_flag; /* from a decoder: 1 if the frame failed */
} hi_video_frame;

typedef struct hi_video_frame_info {
    hi_video_frame v_frame;
    hi_u32 pool_id;
    hi_mod_id mod_id;
} hi_video_frame_info;

typedef struct hi_img_stream {
    hi_payload_type type;
    hi_u8 *addr;
    hi_u32 len;
    hi_u64 pts;
} hi_img_stream;

typedef struct hi_img_info {
    hi_u32 width, height, width_stride, height_stride, img_buf_size;
    hi_pixel_format pixel_format;
} hi_img_info;

/* ---- The system ---- */

typedef enum hi_module_type {
    HI_MOD_VDEC,
    HI_MOD_VENC,
    HI_MOD_VPC,
    HI_MOD_JPEGD,
    HI_MOD_JPEGE,
    HI_MOD_PNGD
} hi_module_type;

typedef struct hi_img_base_info {
    hi_u32 width, height;
    hi_pixel_format pixel_format;
} hi_img_base_info;

typedef struct hi_img_align_info {
    hi_u32 width_stride, height_stride, img_buf_size;
} hi_img_align_info;

typedef enum hi_csc_matrix {
    HI_CSC_MATRIX_BT601_WIDE,
    HI_CSC_MATRIX_BT601_NARROW,
    HI_CSC_MATRIX_BT709_WIDE,
    HI_CSC_MATRIX_BT709_NARROW,
    HI_CSC_MATRIX_BT2020_WIDE,
    HI_CSC_MATRIX_BT2020_NARROW,
} hi_csc_matrix;

typedef struct hi_csc_coefficient hi_csc_coefficient;

enum { HI_DVPP_EPOLL_IN = 1 };
enum { HI_DVPP_EPOLL_CTL_ADD = 1, HI_DVPP_EPOLL_CTL_MOD = 2, HI_DVPP_EPOLL_CTL_DEL = 3 };

typedef struct hi_dvpp_epoll_event {
    hi_u32 events;
    hi_void *data;
} hi_dvpp_epoll_event;

hi_s32 hi_mpi_sys_init(hi_void);
hi_s32 hi_mpi_sys_exit(hi_void);
/* On the current context's device, whatever dev_id is. */
hi_s32 hi_mpi_dvpp_malloc(hi_u32 dev_id, hi_void **dev_ptr, hi_u64 size);
hi_s32 hi_mpi_dvpp_free(hi_void *dev_ptr);
/* The strides and size that suit all the modules. */
hi_s32 hi_mpi_sys_get_image_align_info(const hi_module_type mod_type[], hi_u32 mod_num,
                                       const hi_img_base_info *base_info,
                                       hi_img_align_info *align_info);
/* For VPC's channels. The coefficients must be NULL. */
hi_s32 hi_mpi_sys_set_chn_csc_matrix(hi_mod_id mode, hi_s32 chn, hi_csc_matrix csc_matrix,
                                     hi_csc_coefficient *csc_coefficient);

/* For waiting on the descriptors of encoders. */
hi_s32 hi_mpi_sys_create_epoll(hi_s32 size, hi_s32 *epoll_fd);
hi_s32 hi_mpi_sys_ctl_epoll(hi_s32 epoll_fd, hi_s32 operation, hi_s32 fd,
                            hi_dvpp_epoll_event *event);
hi_s32 hi_mpi_sys_wait_epoll(hi_s32 epoll_fd, hi_dvpp_epoll_event *events, hi_s32 max_events,
                             hi_s32 timeout, hi_s32 *event_num);
hi_s32 hi_mpi_sys_close_epoll(hi_s32 epoll_fd);

/* ---- VPC. Each call gives a task to wait for. ---- */

typedef struct hi_vpc_chn_attr {
    hi_s32 attr;
    hi_u32 pic_width, pic_height;
} hi_vpc_chn_attr;

typedef struct hi_vpc_crop_region {
    hi_u32 top_offset, left_offset, crop_width, crop_height;
} hi_vpc_crop_region;

typedef struct hi_vpc_resize_info {
    hi_u32 resize_width, resize_height;
    hi_u32 interpolation; /* 0 is bilinear, and 1 takes the nearest pixel */
} hi_vpc_resize_info;

typedef enum hi_vpc_bord_type {
    HI_BORDER_CONSTANT,
    HI_BORDER_REPLICATE,
    HI_BORDER_REFLECT,
    HI_BORDER_REFLECT_101
} hi_vpc_bord_type;

typedef struct hi_vpc_scalar {
    hi_double val[4]; /* Y, U and V, or R, G, B and alpha */
} hi_vpc_scalar;

typedef struct hi_vpc_make_border_info {
    hi_u32 top, bottom, left, right;
    hi_vpc_bord_type border_type;
    hi_vpc_scalar scalar_value;
} hi_vpc_make_border_info;

typedef struct hi_vpc_crop_region_info {
    hi_vpc_pic_info dest_pic_info;
    hi_vpc_crop_region crop_region;
} hi_vpc_crop_region_info;

typedef struct hi_vpc_crop_resize_region {
    hi_vpc_pic_info dest_pic_info;
    hi_vpc_crop_region crop_region;
    hi_vpc_resize_info resize_info;
} hi_vpc_crop_resize_region;

typedef struct hi_vpc_crop_resize_paste_region {
    hi_vpc_pic_info dest_pic_info;
    hi_vpc_crop_region crop_region;
    hi_vpc_resize_info resize_info;
    hi_u32 dest_top_offset, dest_left_offset;
} hi_vpc_crop_resize_paste_region;

typedef struct hi_vpc_crop_resize_border_region {
    hi_vpc_pic_info dest_pic_info;
    hi_vpc_crop_region crop_region;
    hi_vpc_resize_info resize_info;
    hi_u32 dest_top_offset, dest_left_offset;
    hi_vpc_bord_type border_type;
    hi_vpc_scalar scalar_value;
} hi_vpc_crop_resize_border_region;

typedef struct hi_vpc_histogram_config {
    hi_u32 histogram_y_or_r[256], histogram_u_or_g[256], histogram_v_or_b[256];
} hi_vpc_histogram_config;

typedef struct hi_vpc_lut_remap {
    hi_u8 map_value_y_or_r[256], map_value_u_or_g[256], map_value_v_or_b[256];
} hi_vpc_lut_remap;

hi_s32 hi_mpi_vpc_create_chn(hi_vpc_chn chn, const hi_vpc_chn_attr *attr);
/* Chooses a free number. */
hi_s32 hi_mpi_vpc_sys_create_chn(hi_vpc_chn *chn, const hi_vpc_chn_attr *attr);
hi_s32 hi_mpi_vpc_destroy_chn(hi_vpc_chn chn);
hi_s32 hi_mpi_vpc_get_process_result(hi_vpc_chn chn, hi_u32 task_id, hi_s32 milli_sec);

/* If the output's sides are 0, they are set to the input's times fx and fy. */
hi_s32 hi_mpi_vpc_resize(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic,
                         hi_vpc_pic_info *dest_pic, hi_double fx, hi_double fy,
                         hi_u32 interpolation, hi_u32 *task_id, hi_s32 milli_sec);
hi_s32 hi_mpi_vpc_convert_color(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic,
                                hi_vpc_pic_info *dest_pic, hi_u32 *task_id, hi_s32 milli_sec);
hi_s32 hi_mpi_vpc_copy_make_border(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic,
                                   hi_vpc_pic_info *dest_pic,
                                   hi_vpc_make_border_info make_border_info, hi_u32 *task_id,
                                   hi_s32 milli_sec);
hi_s32 hi_mpi_vpc_crop(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic,
                       hi_vpc_crop_region_info crop_info[], hi_u32 count, hi_u32 *task_id,
                       hi_s32 milli_sec);
hi_s32 hi_mpi_vpc_crop_resize(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic,
                              hi_vpc_crop_resize_region crop_resize_info[], hi_u32 count,
                              hi_u32 *task_id, hi_s32 milli_sec);
hi_s32 hi_mpi_vpc_crop_resize_paste(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic,
                                    hi_vpc_crop_resize_paste_region crop_resize_paste_info[],
                                    hi_u32 count, hi_u32 *task_id, hi_s32 milli_sec);
hi_s32
hi_mpi_vpc_crop_resize_make_border(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic,
                                   hi_vpc_crop_resize_border_region crop_resize_make_border_info[],
                                   hi_u32 count, hi_u32 *task_id, hi_s32 milli_sec);
/* Input i has the next count[i] regions. */
hi_s32 hi_mpi_vpc_batch_crop_resize_paste(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic[],
                                          hi_u32 pic_num,
                                          hi_vpc_crop_resize_paste_region crop_resize_paste_info[],
                                          hi_u32 count[], hi_u32 *task_id, hi_s32 milli_sec);
hi_s32 hi_mpi_vpc_batch_crop_resize_make_border(
    hi_vpc_chn chn, const hi_vpc_pic_info *source_pic[], hi_u32 pic_num,
    hi_vpc_crop_resize_border_region crop_resize_make_border_info[], hi_u32 count[],
    hi_u32 *task_id, hi_s32 milli_sec);
/* The histogram is written when the task runs. */
hi_s32 hi_mpi_vpc_calc_hist(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic,
                            hi_vpc_histogram_config *hist_config, hi_u32 *task_id,
                            hi_s32 milli_sec);
hi_s32 hi_mpi_vpc_equalize_hist(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic,
                                hi_vpc_pic_info *dest_pic, const hi_vpc_lut_remap *lut_remap,
                                hi_u32 *task_id, hi_s32 milli_sec);
hi_s32 hi_mpi_vpc_pyrdown(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic,
                          hi_vpc_pic_info dest_pic[], hi_u32 filter_level,
                          hi_s8 gaussian_filter[][5], hi_u16 divisor,
                          hi_vpc_make_border_info make_border_info, hi_u32 *task_id,
                          hi_s32 milli_sec);

/* ---- Decoding JPEG and video. The sizes and counts of the chip's own buffers have no effect. ----
 */

typedef enum hi_vdec_send_mode { HI_VDEC_SEND_MODE_FRAME = 1 } hi_vdec_send_mode;
typedef enum hi_video_dec_mode { HI_VIDEO_DEC_MODE_IPB } hi_video_dec_mode;
typedef enum hi_video_out_order {
    HI_VIDEO_OUT_ORDER_DISPLAY,
    HI_VIDEO_OUT_ORDER_DEC /* not supported */
} hi_video_out_order;

typedef struct hi_vdec_video_attr {
    hi_u32 ref_frame_num;
    hi_bool temporal_mvp_en;
    hi_u32 tmv_buf_size;
} hi_vdec_video_attr;

typedef struct hi_vdec_chn_attr {
    hi_payload_type type;
    hi_vdec_send_mode mode;
    hi_u32 pic_width, pic_height;
    hi_u32 stream_buf_size, frame_buf_size, frame_buf_cnt;
    hi_vdec_video_attr video_attr;
} hi_vdec_chn_attr;

typedef struct hi_vdec_video_param {
    hi_s32 err_threshold;
    hi_video_dec_mode dec_mode;
    hi_video_out_order out_order;
    hi_compress_mode compress_mode;
    hi_video_format video_format;
} hi_vdec_video_param;

typedef struct hi_vdec_pic_param {
    hi_pixel_format pixel_format;
    hi_u32 alpha;
} hi_vdec_pic_param;

typedef struct hi_vdec_chn_param {
    hi_payload_type type;
    hi_u32 display_frame_num;
    hi_vdec_video_param video_param;
    hi_vdec_pic_param pic_param;
} hi_vdec_chn_param;

typedef struct hi_vdec_chn_status {
    hi_payload_type type;
    hi_u32 left_stream_bytes, left_decoded_frames;
    hi_bool is_started;
} hi_vdec_chn_status;

typedef struct hi_vdec_stream {
    hi_bool end_of_frame, end_of_stream, need_display;
    hi_u64 pts, private_data;
    hi_u32 len;
    hi_u8 *addr;
} hi_vdec_stream;

typedef struct hi_vdec_pic_info {
    hi_u32 width, height, width_stride, height_stride;
    hi_pixel_format pixel_format;
    hi_u64 vir_addr;
    hi_u32 buffer_size;
} hi_vdec_pic_info;

typedef struct hi_vdec_supplement_info {
    hi_payload_type type;
} hi_vdec_supplement_info;

typedef struct hi_pic_buf_attr {
    hi_u32 width, height, align;
    hi_data_bit_width bit_width;
    hi_pixel_format pixel_format;
    hi_compress_mode compress_mode;
} hi_pic_buf_attr;

/* Room for a decoded picture, or 0 for bad arguments. */
hi_u32 hi_vdec_get_pic_buf_size(hi_payload_type type, const hi_pic_buf_attr *buf_attr);
/* 0, since the decoder keeps its own motion vectors. */
hi_u32 hi_vdec_get_tmv_buf_size(hi_payload_type type, hi_u32 width, hi_u32 height);

/* These three read a file in host memory. */
hi_s32 hi_mpi_dvpp_get_image_info(hi_payload_type img_type, const hi_vdec_stream *stream,
                                  hi_img_info *img_info);
hi_s32 hi_mpi_vdec_get_jpegd_output_info(const hi_vdec_stream *stream,
                                         hi_pixel_format output_format, hi_img_info *img_info);
hi_s32 hi_mpi_png_get_image_info(const hi_img_stream *png_stream, hi_img_info *img_info);

hi_s32 hi_mpi_vdec_create_chn(hi_vdec_chn chn, const hi_vdec_chn_attr *attr);
hi_s32 hi_mpi_vdec_destroy_chn(hi_vdec_chn chn);
hi_s32 hi_mpi_vdec_get_chn_attr(hi_vdec_chn chn, hi_vdec_chn_attr *attr);
hi_s32 hi_mpi_vdec_get_chn_param(hi_vdec_chn chn, hi_vdec_chn_param *chn_param);
hi_s32 hi_mpi_vdec_set_chn_param(hi_vdec_chn chn, const hi_vdec_chn_param *chn_param);
hi_s32 hi_mpi_vdec_start_recv_stream(hi_vdec_chn chn);
hi_s32 hi_mpi_vdec_stop_recv_stream(hi_vdec_chn chn);
hi_s32 hi_mpi_vdec_reset_chn(hi_vdec_chn chn);
hi_s32 hi_mpi_vdec_query_status(hi_vdec_chn chn, hi_vdec_chn_status *status);
hi_s32 hi_mpi_vdec_send_stream(hi_vdec_chn chn, const hi_vdec_stream *stream,
                               hi_vdec_pic_info *vdec_pic_info, hi_s32 milli_sec);
hi_s32 hi_mpi_vdec_get_frame(hi_vdec_chn chn, hi_video_frame_info *frame_info,
                             hi_vdec_supplement_info *supplement, hi_vdec_stream *stream,
                             hi_s32 milli_sec);
hi_s32 hi_mpi_vdec_release_frame(hi_vdec_chn chn, const hi_video_frame_info *frame_info);

/* ---- Decoding PNG ---- */

typedef struct hi_pngd_chn_attr {
    hi_u32 stream_que_cnt;
} hi_pngd_chn_attr;

hi_s32 hi_mpi_pngd_create_chn(hi_pngd_chn chn, const hi_pngd_chn_attr *attr);
hi_s32 hi_mpi_pngd_destroy_chn(hi_pngd_chn chn);
hi_s32 hi_mpi_pngd_send_stream(hi_pngd_chn chn, const hi_img_stream *stream,
                               hi_pic_info *png_pic_info, hi_s32 milli_sec);
/* For a file that failed, it gives the error and both buffers. */
hi_s32 hi_mpi_pngd_get_image_data(hi_pngd_chn chn, hi_pic_info *png_pic_info, hi_img_stream *stream,
                                  hi_s32 milli_sec);

/* ---- Encoding JPEG and video ---- */

#define HI_VENC_JPEG_QT_COEF_NUM 64

typedef enum hi_venc_pic_recv_mode { HI_VENC_PIC_RECV_SINGLE } hi_venc_pic_recv_mode;
typedef enum hi_venc_gop_mode { HI_VENC_GOP_MODE_NORMAL_P } hi_venc_gop_mode;
typedef enum hi_venc_scene_mode { HI_VENC_SCENE_0, HI_VENC_SCENE_1 } hi_venc_scene_mode;
typedef enum hi_venc_rc_mode {
    HI_VENC_RC_MODE_H264_CBR = 1,
    HI_VENC_RC_MODE_H264_VBR = 2,
    HI_VENC_RC_MODE_H265_CBR = 11,
    HI_VENC_RC_MODE_H265_VBR = 12
} hi_venc_rc_mode;

typedef struct hi_venc_mpf_cfg {
    hi_u8 large_thumbnail_num;
} hi_venc_mpf_cfg;

typedef struct hi_venc_jpeg_attr {
    hi_bool dcf_en;
    hi_venc_mpf_cfg mpf_cfg;
    hi_venc_pic_recv_mode recv_mode;
} hi_venc_jpeg_attr;

typedef struct hi_venc_h264_attr {
    hi_bool rcn_ref_share_buf_en;
} hi_venc_h264_attr, hi_venc_h265_attr;

typedef struct hi_venc_attr {
    hi_payload_type type;
    hi_u32 max_pic_width, max_pic_height, buf_size;
    hi_u32 profile; /* of H.264: 0 is baseline, 1 main and 2 high */
    hi_bool is_by_frame;
    hi_u32 pic_width, pic_height;
    hi_venc_h264_attr h264_attr;
    hi_venc_h265_attr h265_attr;
    hi_venc_jpeg_attr jpeg_attr;
} hi_venc_attr;

/* Bit rates are in kbit/s. */
typedef struct hi_venc_h264_cbr {
    hi_u32 gop, stats_time, src_frame_rate, dst_frame_rate, bit_rate;
} hi_venc_h264_cbr, hi_venc_h265_cbr;

typedef struct hi_venc_h264_vbr {
    hi_u32 gop, stats_time, src_frame_rate, dst_frame_rate, max_bit_rate;
} hi_venc_h264_vbr, hi_venc_h265_vbr;

typedef struct hi_venc_rc_attr {
    hi_venc_rc_mode rc_mode;
    hi_venc_h264_cbr h264_cbr;
    hi_venc_h264_vbr h264_vbr;
    hi_venc_h265_cbr h265_cbr;
    hi_venc_h265_vbr h265_vbr;
} hi_venc_rc_attr;

typedef struct hi_venc_gop_normal_p {
    hi_s32 ip_qp_delta;
} hi_venc_gop_normal_p;

typedef struct hi_venc_gop_attr {
    hi_venc_gop_mode gop_mode;
    hi_venc_gop_normal_p normal_p;
} hi_venc_gop_attr;

typedef struct hi_venc_chn_attr {
    hi_venc_attr venc_attr;
    hi_venc_rc_attr rc_attr;
    hi_venc_gop_attr gop_attr;
} hi_venc_chn_attr;

typedef struct hi_venc_start_param {
    hi_s32 recv_pic_num; /* -1 is no limit */
} hi_venc_start_param;

typedef struct hi_venc_chn_param {
    hi_u32 priority;
} hi_venc_chn_param;

typedef struct hi_venc_rc_param {
    hi_s32 first_frame_start_qp; /* only -1, which leaves it to the encoder */
} hi_venc_rc_param;

typedef struct hi_venc_jpeg_param {
    hi_u32 qfactor; /* 1 to 100, which chooses the tables */
    hi_u8 y_qt[HI_VENC_JPEG_QT_COEF_NUM], cb_qt[HI_VENC_JPEG_QT_COEF_NUM],
        cr_qt[HI_VENC_JPEG_QT_COEF_NUM];
} hi_venc_jpeg_param;

typedef struct hi_venc_chn_status {
    hi_u32 left_pics, left_stream_frames, cur_packs;
} hi_venc_chn_status;

typedef struct hi_venc_pack {
    hi_u64 input_addr;
    hi_u8 *addr;
    hi_u32 len, offset;
    hi_u64 pts;
    hi_bool is_frame_end;
} hi_venc_pack;

/* A frame is always one pack. */
typedef struct hi_venc_stream {
    hi_venc_pack *pack;
    hi_u32 pack_cnt, seq;
} hi_venc_stream;

hi_s32 hi_mpi_venc_create_chn(hi_venc_chn chn, const hi_venc_chn_attr *attr);
hi_s32 hi_mpi_venc_destroy_chn(hi_venc_chn chn);
hi_s32 hi_mpi_venc_start_chn(hi_venc_chn chn, const hi_venc_start_param *recv_param);
hi_s32 hi_mpi_venc_stop_chn(hi_venc_chn chn);
hi_s32 hi_mpi_venc_get_jpeg_param(hi_venc_chn chn, hi_venc_jpeg_param *jpeg_param);
hi_s32 hi_mpi_venc_set_jpeg_param(hi_venc_chn chn, const hi_venc_jpeg_param *jpeg_param);
hi_s32 hi_mpi_venc_get_rc_param(hi_venc_chn chn, hi_venc_rc_param *rc_param);
hi_s32 hi_mpi_venc_set_rc_param(hi_venc_chn chn, const hi_venc_rc_param *rc_param);
/* These two are hints, which are only checked. */
hi_s32 hi_mpi_venc_set_scene_mode(hi_venc_chn chn, hi_venc_scene_mode scene_mode);
hi_s32 hi_mpi_venc_set_chn_param(hi_venc_chn chn, const hi_venc_chn_param *chn_param);

hi_s32 hi_mpi_venc_get_jpege_predicted_size(const hi_video_frame_info *frame,
                                            const hi_venc_jpeg_param *jpeg_param, hi_u32 *size);
hi_s32 hi_mpi_venc_send_frame(hi_venc_chn chn, const hi_video_frame_info *frame, hi_s32 milli_sec);
/* Into the program's own buffer. */
hi_s32 hi_mpi_venc_send_jpege_frame(hi_venc_chn chn, const hi_video_frame_info *frame,
                                    const hi_img_stream *jpege_stream, hi_s32 milli_sec);
/* A descriptor that is readable while there is a stream to get, or an error, which is negative. */
hi_s32 hi_mpi_venc_get_fd(hi_venc_chn chn);
hi_s32 hi_mpi_venc_query_status(hi_venc_chn chn, hi_venc_chn_status *status);
hi_s32 hi_mpi_venc_get_stream(hi_venc_chn chn, hi_venc_stream *stream, hi_s32 milli_sec);
hi_s32 hi_mpi_venc_release_stream(hi_venc_chn chn, const hi_venc_stream *stream);

#ifdef __cplusplus
}
#endif

#endif
